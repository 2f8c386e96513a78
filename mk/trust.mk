.PHONY: image soak fuzz bench-failover bench-store

SEEDS ?= 10000
FUZZ_TIME ?= 30s
IMAGE ?= drover.dev/drover-coordinator:$(VERSION)

# One archive for each architecture, for `ctr images import`, `docker load` or `crane push`.
image: deb
	set -e; for arch in $(ARCHES); do go run ./deploy/image --arch $$arch --tag $(IMAGE) --output dist/drover-coordinator_$$arch.tar; done

soak:
	go test -count 1 -timeout 0 -tags simulated ./coordinator/internal/simulation -run TestSeeds -seeds $(SEEDS)

# Every fuzz target in turn.
fuzz:
	set -e; grep -roE --include='*_test.go' '^func Fuzz\w+' agent cli coordinator pkg | while IFS=: read -r file target; do \
		go test ./$$(dirname $$file) -run '^$$' -fuzz "^$${target#func }$$" -fuzztime $(FUZZ_TIME); done

bench:: bench-failover bench-store

bench-failover: build
	go run ./bench/failover

bench-store:
	go test ./coordinator/internal/store -run '^$$' -bench Update

# The tests with real machines run the image too.
test-real: image
