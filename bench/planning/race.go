package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"drover.dev/drover/bench/internal/inputs"
)

// heat is a generated workload, and how many times faster than Karpenter it has to be planned.
type heat struct {
	kind   string
	pods   int
	faster float64
}

var heats = []heat{
	{"mix", 1, 1}, {"mix", 20, 1}, {"mix", 100, 1}, {"mix", 1000, 10}, {"diverse", 1000, 10}, {"ragged", 5000, 5},
	{"mix", 10_000, 50}, {"diverse", 10_000, 50}, {"mix", 50_000, 200},
}

func (h heat) generate(seed uint64) inputs.Workload {
	random := rand.New(rand.NewPCG(seed, uint64(h.pods))) //nolint:gosec // a seed must give the same workload again
	switch h.kind {
	case "diverse":
		return inputs.Diverse(random, h.pods)
	case "ragged":
		return inputs.Mix(random, h.pods, 0.3)
	}
	return inputs.Mix(random, h.pods, 0)
}

// race plans generated workloads with Drover and, given its program, with Karpenter.
func (b *bench) race(ctx context.Context) error {
	b.row("WORKLOAD\tPOOL\tMACHINES\tCOST\tOVER BOUND\tCPU MS\tKARPENTER OVER US\tITS CPU MS\tTIMES FASTER\tMISSED")
	for _, poolName := range b.pools {
		p, err := inputs.ReadPool(b.data, poolName)
		if err != nil {
			return err
		}
		if b.data == "" {
			poolName = "made-up"
		}
		for _, h := range heats {
			for seed := b.seed; seed < b.seed+b.seeds; seed++ {
				if name := fmt.Sprintf("%s-%d-s%d", h.kind, h.pods, seed); b.only.MatchString(name) {
					if err := b.run(ctx, name+"\t"+poolName, h, h.generate(seed), p); err != nil {
						return fmt.Errorf("%s: %w", name, err)
					}
				}
			}
		}
	}
	return nil
}

func (b *bench) run(ctx context.Context, title string, h heat, w inputs.Workload, p inputs.Pool) error {
	pods := w.Pods()
	ours, err := drover(pods, p, 3)
	if err != nil {
		return err
	}
	missed, bound, beside := b.target(ours.Unplaced == 0, "every pod"), inputs.LowerBound(w, p), "\t\t"
	// The bound knows nothing of rules between pods, nor of whole machines.
	if h.pods >= 1000 && h.kind != "diverse" {
		missed += b.near(ours.HourlyCost, bound, h.kind)
	}
	if b.karpenter != "" {
		theirs, err := karpenter(ctx, b.karpenter, pods, p)
		if err != nil {
			return err
		}
		faster := theirs.CPUSeconds / ours.CPUSeconds
		missed += b.target(ours.HourlyCost <= theirs.HourlyCost+1e-9 || theirs.Unplaced > 0, "Karpenter's cost") +
			b.target(faster >= h.faster, fmt.Sprintf("%g times faster", h.faster))
		beside = fmt.Sprintf("%s\t%.1f\t%.1f", over(theirs.HourlyCost, ours.HourlyCost), theirs.CPUSeconds*1000, faster)
	}
	b.row("%s\t%d\t%.4f\t%s\t%.1f\t%s\t%s", title, ours.Machines, ours.HourlyCost, over(ours.HourlyCost, bound), ours.CPUSeconds*1000, beside, missed)
	return nil
}
