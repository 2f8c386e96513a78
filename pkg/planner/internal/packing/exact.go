package packing

import "math"

// mostSplits bounds the ways to take one load out of a subset that the exact search tries. It admits any nine items,
// and many more when some are equal.
const mostSplits = 20_000

// exact returns the cheapest plan there is, by dynamic programming over the subsets of the items. It returns nil when
// the problem is too large, or when that plan is over a limit.
func (s *solver) exact() *plan {
	// A subset is a number in mixed radix, with one digit for each item.
	weights, subsets, splits := make([]int, len(s.items)), 1, 1
	for i, item := range s.items {
		weights[i] = subsets
		subsets *= item.Count + 1
		if splits *= (item.Count + 1) * (item.Count + 2) / 2; splits > mostSplits {
			return nil
		}
	}
	type entry struct {
		bin, first int
		price      float64
	}
	table := make([]entry, subsets)
	all, counts, some := s.emptyPlan().left, make([]int, len(s.items)), make([]int, len(s.items))
	for set := advance(0, counts, all, weights); set > 0; set = advance(set, counts, all, weights) {
		e := &table[set]
		e.bin, e.price = s.holding(counts, s.limits), math.Inf(1)
		for load := advance(0, some, counts, weights); load > 0; load = advance(load, some, counts, weights) {
			if t := table[load].bin; t >= 0 && s.bins[t].Price+table[set-load].price < e.price {
				e.price, e.first = s.bins[t].Price+table[set-load].price, load
			}
		}
	}
	p := s.emptyPlan()
	for set := subsets - 1; set > 0; set -= table[set].first {
		load := table[set].first
		for i := range counts {
			counts[i] = load / weights[i] % (all[i] + 1)
		}
		if s.buy(p, pattern{table[load].bin, partsOf(counts)}, 1) == 0 {
			return nil
		}
	}
	return p
}

// advance counts digits up by one, none beyond most, and returns their number: 0 after the last.
func advance(number int, digits, most, weights []int) int {
	for i := range digits {
		if digits[i] < most[i] {
			digits[i]++
			return number + weights[i]
		}
		number -= digits[i] * weights[i]
		digits[i] = 0
	}
	return 0
}
