.PHONY: bench-consolidation

bench:: bench-consolidation

bench-consolidation: build
	$(PLANNING) moves
	$(PLANNING) settle --seed 1 --seeds 3
