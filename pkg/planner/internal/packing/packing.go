// Package packing buys the cheapest bins that hold a set of items. It knows numbers only, and nothing of Kubernetes.
//
// Tiny problems are solved exactly. Others get a greedy plan, then a better one by column generation, and last a
// search for cheaper lists of bins. Every loop draws on a budget of counted work, so the result depends on the input
// alone.
package packing

import "slices"

// Problem is what has to be packed, and what can be bought for it.
type Problem struct {
	Items []Item
	// Bins can each be bought any number of times.
	Bins []Bin
	// Limits cap the sum of Uses over all bins bought.
	Limits []float64
}

// Item is a number of equal things.
type Item struct {
	Count int
	// Size has whole numbers, one for each dimension of a Bin's Room.
	Size []float64
	// Classes says which classes of bin the item may go in.
	Classes []bool
	// Adds is what one item adds to its bin's counters, and Caps how high a counter may be in a bin that has the item.
	Adds, Caps []Tally
	// Rank decides who goes without when the Limits leave no room for all: the lowest first.
	Rank int
}

// Tally is a number on one of a bin's counters.
type Tally struct{ Counter, N int }

// Bin is something to buy.
type Bin struct {
	// Price is above zero.
	Price float64
	Room  []float64
	Class int
	// Uses has one number for each of the Limits.
	Uses []float64
}

// Load is one bin bought, and what is in it.
type Load struct {
	Bin   int
	Parts []Part
}

// Part is some of an item.
type Part struct{ Item, Count int }

// Solve returns the bins to buy. Items that fit no bin, or that the limits leave no room for, are in none.
func Solve(p Problem) []Load {
	if len(p.Items) > mostItems {
		return solveInSlices(p)
	}
	return solveWhole(p, effort(p))
}

// effort is the work allowed for a problem, in multiplications, roughly. It grows with what is at stake.
func effort(p Problem) int {
	count := 0
	for _, item := range p.Items {
		count += item.Count
	}
	each := 6_000 + 150*min(len(p.Bins), 80)
	return 100_000 + each*min(count, 1000) + each/6*min(count, 10_000)
}

func solveWhole(p Problem, work int) []Load {
	if len(p.Items) == 0 {
		return nil
	}
	s := newSolver(p)
	if len(s.bins) == 0 {
		return nil
	}
	if best := s.exact(); best != nil {
		return s.loads(best)
	}
	best := s.greedy(s.emptyPlan(), s.alone, s.prices())
	if best.short() {
		// A limit is in the way, so try for the fewest bins.
		best = s.better(best, s.greedy(s.emptyPlan(), s.penalty, slices.Repeat([]float64{1}, len(s.bins))))
	}
	best = s.dive(s.emptyPlan(), best, work*7/10)
	best = s.polish(best, s.work+work/4)
	if again := s.redive(best, work); again != best {
		best = s.polish(again, s.work+work/10)
	}
	return s.loads(best)
}
