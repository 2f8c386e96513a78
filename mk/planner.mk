# DATA names a directory with real price lists and recorded results: see docs/planning.md. Without it, prices are made up.
PLANNING = go run ./bench/planning $(if $(DATA),--data $(DATA))

.PHONY: bench-planning bin/bench-karpenter

bench:: bench-planning

bin/bench-karpenter:
	go -C bench/karpenter build -o $(CURDIR)/$@ .

bench-planning: bin/bench-karpenter
	$(if $(DATA),$(PLANNING) baseline,@echo "Left out, because it needs DATA: the comparison with recorded results")
	$(PLANNING) race --karpenter $< $(if $(SEED),--seed $(SEED))
	$(PLANNING) live
	$(PLANNING) moves
