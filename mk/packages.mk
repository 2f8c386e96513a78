.PHONY: deb agent-debs apt-repo lintian test-nvml FORCE
.PRECIOUS: dist/%.changelog.gz

CROSS_amd64 := x86_64-linux-gnu-gcc
CROSS_arm64 := aarch64-linux-gnu-gcc
CROSS_PACKAGES_amd64 := gcc-x86-64-linux-gnu libc6-dev-amd64-cross
CROSS_PACKAGES_arm64 := gcc-aarch64-linux-gnu libc6-dev-arm64-cross

# Only drover-nvml needs a C compiler.
compiler-%:
	@command -v $(CROSS_$*) >/dev/null || { [ "$$(id -u)" = 0 ] && apt-get -q update && apt-get -qy install --no-install-recommends $(CROSS_PACKAGES_$*); } || \
		{ echo "the $* packages need a C compiler: run \`sudo apt-get install $(CROSS_PACKAGES_$*)\`, or leave $* out of ARCHES"; exit 1; }

dist/%.changelog.gz: FORCE
	mkdir -p dist
	printf '%s (%s) stable; urgency=medium\n\n  * Build of version %s.\n\n -- %s  %s\n' $* $(VERSION) $(VERSION) \
		"$$(sed -n 's/^maintainer: //p' nfpm.yaml)" "$$(date -R)" | gzip -9n > $@

# $(call program,FOLDER,NAME) builds for the architecture $*, and $(call package,CONFIG,FILE) packs for it.
program = mkdir -p dist/$* && $(if $(filter $*,$(HOST_ARCH)),cp bin/$(2) dist/$*,GOARCH=$* $(GO_BUILD) -o dist/$*/$(2) ./$(1))
package = ARCH=$* VERSION=$(VERSION) $(NFPM) package -p deb -f $(1) -t $(2)

agent-deb-%: build $(NFPM) compiler-% dist/drover-agent.changelog.gz
	$(call program,agent,drover-agent)
	CGO_ENABLED=1 CC=$(CROSS_$*) GOARCH=$* $(GO_BUILD) -o dist/$*/drover-nvml ./agent/nvml
	$(call package,nfpm.yaml,dist/$*/drover-agent.deb)

agent-debs: $(addprefix agent-deb-,$(ARCHES))
	rm -f dist/*.deb
	for arch in $(ARCHES); do cp dist/$$arch/drover-agent.deb dist/drover-agent_$$arch.deb || exit; done

# The coordinator's package carries the agent's of every architecture, so those come first.
other-debs-%: agent-debs dist/drover.changelog.gz dist/drover-coordinator.changelog.gz
	for shell in bash zsh fish; do bin/drover completion $$shell > dist/completion.$$shell || exit; done
	$(call program,cli,drover)
	$(call program,coordinator,drover-coordinator)
	$(call package,packaging/cli/nfpm.yaml,dist/drover_$*.deb)
	$(call package,packaging/coordinator/nfpm.yaml,dist/drover-coordinator_$*.deb)

deb: $(addprefix other-debs-,$(ARCHES))
	@ls dist/*.deb

# The tests look at the agent's package of both architectures, whatever ARCHES is.
test-real: agent-deb-amd64 agent-deb-arm64 lintian

lintian: deb
	command -v lintian >/dev/null || { apt-get -q update && apt-get -qy install --no-install-recommends lintian; }
	lintian --allow-root --fail-on error dist/*_$(HOST_ARCH).deb

# KEY names the GnuPG key that signs it.
apt-repo: deb
	packaging/apt-repo.sh '$(KEY)' dist/apt dist/*.deb

test-quick: test-nvml
test-nvml:
	CGO_ENABLED=1 go test ./agent/nvml

.PHONY: bench-idle
ifeq ($(shell id -u),0)
bench:: bench-idle
endif

bench-idle: deb
	go run ./bench/idle
