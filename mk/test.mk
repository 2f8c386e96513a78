LINT_VERSION := 2.16.0
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
MODULES := $(patsubst %/go.mod,%,$(shell git ls-files -co --exclude-standard | grep /go.mod$$)) .
# The packages whose tests carry a build tag.
tagged = $(sort $(dir $(addprefix ./,$(shell grep -rlE '^//go:build $(1)$$' --include='*_test.go' agent cli coordinator lab pkg))))

.PHONY: test test-quick test-simulated test-real firewall-tools lint

test: test-quick test-simulated
ifeq ($(shell id -u),0)
test: test-real
else
test:
	@echo "Left out, because it needs root: the tier with real machines (sudo make test-real)"
	@test -z "$$CI"
endif

# RACE=-race turns the race detector on, which needs a C compiler.
test-quick:
	CGO_ENABLED=$(if $(RACE),1,0) go test $(if $(RACE),$(RACE) -timeout 20m) ./...

# One lab at a time.
test-simulated: build
	go test -p 1 -count 1 -timeout 20m -tags simulated $(call tagged,simulated)

test-real: deb firewall-tools
	go test -p 1 -count 1 -timeout 20m -tags real $(call tagged,real)

# The overlay's tests run these in namespaces of their own, before any lab has installed what it needs.
firewall-tools:
	command -v ip && command -v nft && command -v iptables || { apt-get -q update && apt-get -qy install --no-install-recommends iproute2 nftables iptables; }

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

# Its cache holds findings by path. Those of another checkout are reported here, without the comments that silence them.
lint: export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache$(CURDIR)
lint: $(LINT)
	set -e; for module in $(MODULES); do (cd $$module && $(LINT) run --config $(CURDIR)/.golangci.yml ./... && go vet -tags simulated,real,realaccount,moto,bench,card,qemu ./...); done

.PHONY: docs

docs:
	go test ./coordinator/internal/app -run APIReference -update
