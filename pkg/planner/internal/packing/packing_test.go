package packing_test

import (
	"math/rand/v2"
	"testing"

	"drover.dev/drover/pkg/planner/internal/packing"
)

// cut makes a problem by cutting up full bins of the cheapest kind, so that the best price is known.
func cut(seed uint64, bins, steps int) (p packing.Problem, best float64) {
	const price = 1e8
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a seed must give the same problem again
	side := float64(16 * steps)
	for _, scale := range []float64{0.25, 0.5, 1} {
		p.Bins = append(p.Bins, packing.Bin{Price: price * (scale + (1-scale)/10), Room: []float64{side * scale, side * scale}})
	}
	kinds := map[[2]float64]int{}
	for range bins * 16 {
		// Two pieces that make a sixteenth of the bin together.
		a, b := float64(1+random.IntN(steps-1)), float64(1+random.IntN(steps-1))
		for _, size := range [][2]float64{{a, b}, {float64(steps) - a, float64(steps) - b}} {
			if _, seen := kinds[size]; !seen {
				kinds[size], p.Items = len(p.Items), append(p.Items, packing.Item{Size: size[:], Classes: []bool{true}})
			}
			p.Items[kinds[size]].Count++
		}
	}
	return p, price * float64(bins)
}

func TestLargeProblemsComeCloseToTheKnownBest(t *testing.T) {
	for _, tc := range []struct {
		name   string
		steps  int
		excess float64
	}{{"dozens of sizes", 8, 0.01}, {"hundreds of sizes", 20, 0.05}} {
		for seed := range uint64(3) {
			p, best := cut(seed, 100, tc.steps)
			var price float64
			for _, load := range packing.Solve(p) {
				bin := p.Bins[load.Bin]
				var used [2]float64
				for _, part := range load.Parts {
					item := &p.Items[part.Item]
					item.Count -= part.Count
					used = [2]float64{used[0] + item.Size[0]*float64(part.Count), used[1] + item.Size[1]*float64(part.Count)}
				}
				if price += bin.Price; used[0] > bin.Room[0] || used[1] > bin.Room[1] {
					t.Fatalf("%s, seed %d: %v in a bin of %v", tc.name, seed, used, bin.Room)
				}
			}
			for _, item := range p.Items {
				if item.Count != 0 {
					t.Fatalf("%s, seed %d: %d of %v are left", tc.name, seed, item.Count, item.Size)
				}
			}
			if price > best*(1+tc.excess) {
				t.Errorf("%s, seed %d: %.2f%% over the best", tc.name, seed, 100*(price/best-1))
			}
		}
	}
}
