CONTRACT := ./coordinator/internal/cloud/contract
MOTO_VERSION := 5.1.22
MOTO := $(TOOLS)/moto-$(MOTO_VERSION)/bin/moto_server

.PHONY: contract check-hetzner-spec check-moto bench-launches

# This spends money in a real account: see docs/clouds.md.
contract:
	go test -c -tags realaccount -o bin/contract $(CONTRACT)
	cd $(CONTRACT) && $(CURDIR)/bin/contract -test.v -test.run TestRealAccount \
		-provider '$(PROVIDER)' -region '$(REGION)' -project '$(PROJECT)' -cluster '$(CLUSTER)'

# SPEC is a copy of https://docs.hetzner.cloud/cloud.spec.json.
check-hetzner-spec:
	@test -n '$(SPEC)' || { echo 'name the document: make $@ SPEC=cloud.spec.json'; exit 1; }
	go test -count 1 $(CONTRACT) -hetzner-spec '$(abspath $(SPEC))'

$(MOTO):
	micromamba create -y -q -p $(patsubst %/bin,%,$(@D)) -c conda-forge moto=$(MOTO_VERSION) flask flask-cors

check-moto: $(MOTO)
	go test -count 1 -tags moto -run TestMoto $(CONTRACT) -moto $(MOTO)

bench:: bench-launches

bench-launches:
	go test -count 1 -tags bench -run TestLaunches -v $(CONTRACT)
