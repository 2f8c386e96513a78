VERSION ?= 0.1.0
ARCHES ?= amd64 arm64
HOST_ARCH := $(shell go env GOARCH)
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/drover-lab/tools
NFPM := $(TOOLS)/nfpm-2.48.0/nfpm

# One set of flags for every target, so that they share the build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath
GO_BUILD := go build -ldflags '-s -w -X drover.dev/drover/pkg/version.Version=$(VERSION)'

.PHONY: build deb demo clean

build:
	$(GO_BUILD) -o bin/drover ./cli
	$(GO_BUILD) -o bin/drover-agent ./agent
	$(GO_BUILD) -o bin/drover-coordinator ./coordinator
	$(GO_BUILD) -o bin/drover-lab ./lab

$(NFPM):
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

# The coordinator's package carries the agent's of every architecture, so those come first.
deb: build $(NFPM)
	rm -f dist/*.deb && mkdir -p dist
	for shell in bash zsh fish; do bin/drover completion $$shell > dist/completion.$$shell || exit; done
	set -e; export VERSION=$(VERSION); for ARCH in $(ARCHES); do export ARCH; mkdir -p dist/$$ARCH; \
		if [ $$ARCH = $(HOST_ARCH) ]; then cp bin/drover bin/drover-agent bin/drover-coordinator dist/$$ARCH; else \
			GOARCH=$$ARCH $(GO_BUILD) -o dist/$$ARCH/drover ./cli; \
			GOARCH=$$ARCH $(GO_BUILD) -o dist/$$ARCH/drover-agent ./agent; \
			GOARCH=$$ARCH $(GO_BUILD) -o dist/$$ARCH/drover-coordinator ./coordinator; fi; \
		$(NFPM) package -p deb -f nfpm.yaml -t dist/drover-agent_$$ARCH.deb; \
		$(NFPM) package -p deb -f packaging/cli/nfpm.yaml -t dist/drover_$$ARCH.deb; done; \
	for ARCH in $(ARCHES); do $(NFPM) package -p deb -f packaging/coordinator/nfpm.yaml -t dist/drover-coordinator_$$ARCH.deb; done

demo:
	$(MAKE) deb ARCHES=$(HOST_ARCH)
	bin/drover-lab demo

clean:
	rm -rf bin dist

.NOTPARALLEL:

include mk/*.mk
