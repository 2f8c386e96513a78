package packing

import (
	"math"
	"slices"
)

// greedy finishes a plan by buying, again and again, the bin that holds the most value for its price.
func (s *solver) greedy(p *plan, values, prices []float64) *plan {
	// A bin's merit only falls as items run out, so an old figure is a bound, and few bins need a new one.
	merit, loads := make([]float64, len(s.bins)), make([]pattern, len(s.bins))
	for t := range merit {
		merit[t] = s.relax(t, values, p.left) / prices[t]
	}
	var closed *plan
	for p.short() {
		if last := s.closing(p); last != nil && (closed == nil || last.price < closed.price) {
			closed = last
		}
		for {
			t := slices.Index(merit, slices.Max(merit))
			if merit[t] <= 0 {
				return s.orElse(p, closed)
			}
			if loads[t].parts != nil && s.buy(p, loads[t], math.MaxInt32) > 0 {
				break
			}
			floor := merit[t] * prices[t] * (1 - 1e-3)
			merit[t], loads[t] = 0, pattern{}
			if within(s.bins[t].Uses, p.spare) {
				pat, value, bound := s.fill(t, values, p.left, floor)
				if bound <= floor {
					value = bound
				}
				merit[t], loads[t] = value/prices[t], pat
			}
		}
	}
	return s.orElse(p, closed)
}

func (s *solver) orElse(p, other *plan) *plan {
	if other == nil {
		return p
	}
	return s.better(p, other)
}

// closing returns the plan finished by the cheapest bin that holds all that is left, or nil when none does.
func (s *solver) closing(p *plan) *plan {
	t := s.holding(p.left, p.spare)
	if t < 0 {
		return nil
	}
	p = p.clone()
	s.buy(p, pattern{t, partsOf(p.left)}, 1)
	return p
}

// holding returns the cheapest bin that holds so many of each item, or -1.
func (s *solver) holding(counts []int, spare []float64) int {
	tray := &s.tray
	tray.reset(nil)
	const vast = 1 << 52
	for d := range tray.free {
		tray.free[d] = vast
	}
	for i, n := range counts {
		if n > 0 {
			if tray.room(i, n) < n {
				return -1
			}
			tray.put(i, n)
		}
	}
	for d, free := range tray.free {
		tray.free[d] = vast - free
	}
	s.work += 8*len(counts) + 3*len(s.bins)
bins:
	for t := range s.bins {
		b := &s.bins[t]
		if !within(tray.free, b.Room) || !within(b.Uses, spare) {
			continue
		}
		for i, n := range counts {
			if n > b.most[i] {
				continue bins
			}
		}
		return t
	}
	return -1
}
