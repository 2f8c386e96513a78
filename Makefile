VERSION ?= 0.1.0
ARCHES ?= amd64 arm64
HOST_ARCH := $(shell go env GOARCH)
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/drover-lab/tools
NFPM := $(TOOLS)/nfpm-2.49.1/nfpm

# One set of flags for every target, so that they share the build cache.
export CGO_ENABLED := 0
export CGO_CFLAGS := -O2 -Wno-deprecated-declarations
export GOFLAGS += -trimpath
# gRPC's trace pages use templates, for whose sake the linker keeps every method: 60 MB of the clouds' SDKs.
GO_BUILD := go build -tags grpcnotrace -ldflags '-s -w -X drover.dev/drover/pkg/version.Version=$(VERSION)'

.PHONY: build deb demo clean

build:
	$(GO_BUILD) -o bin/drover ./cli
	$(GO_BUILD) -o bin/drover-agent ./agent
	$(GO_BUILD) -o bin/drover-coordinator ./coordinator
	$(GO_BUILD) -o bin/drover-lab ./lab

$(NFPM):
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.49.1

# Only real machines, which need root, install the debs.
demo:
	$(MAKE) $(if $(filter 0,$(shell id -u)),deb ARCHES=$(HOST_ARCH),build)
	bin/drover-lab demo

clean:
	rm -rf bin dist

.NOTPARALLEL:

include mk/*.mk
