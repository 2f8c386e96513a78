.PHONY: bench bench-versus bench-settle bench-limits bench-churn bench-width bench-boot bin/karpenter-kwok

bench:: bench-versus bench-settle bench-limits bench-width
ifeq ($(shell id -u),0)
bench:: bench-boot
endif

VERSUS = go run ./bench/versus $(if $(DATA),--data $(DATA))

bin/karpenter-kwok:
	go -C bench/karpenter build -o $(CURDIR)/$@ sigs.k8s.io/karpenter/kwok

# This takes nearly two hours, one of them for the trace.
bench-versus: build bin/karpenter-kwok
	$(VERSUS) lone
	$(VERSUS) burst
	$(VERSUS) footprint --contenders drover,karpenter
	$(if $(DATA),$(VERSUS) trace && $(VERSUS) trace --contenders drover --idle 25m,@echo "Left out, because it needs DATA: the trace")

bench-settle: build
	set -e; for seed in 1 2 3; do $(VERSUS) burst --contenders drover --seed $$seed $(if $(DATA),--workload mix-1000-s$$seed); done

bench-limits: build
	go run ./bench/scale limits

# Not part of `make bench`, because it takes an hour.
bench-churn: build
	go run ./bench/scale churn

bench-boot: deb
	go run ./bench/boot

bench-width: build provider
	go run ./bench/scale width
