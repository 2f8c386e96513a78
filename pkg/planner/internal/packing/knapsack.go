package packing

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A bin of up to this many items is searched as a tree. In a fuller one, swaps get close enough.
	fewItems = 14
	// branchLimit bounds the candidates that one such search looks at.
	branchLimit = 1500
)

// fill looks for the most valuable load of bin t. bound is above the value of any load. When the bound is not above
// floor, it returns no load.
func (s *solver) fill(t int, values []float64, left []int, floor float64) (pat pattern, value, bound float64) {
	if bound = s.relax(t, values, left); bound <= floor {
		return pattern{}, 0, bound
	}
	candidates := s.lp.candidates
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.value*a.cost, a.value*b.cost), cmp.Compare(b.value, a.value), a.item-b.item)
	})
	s.work += 40 * len(candidates)
	s.tray.reset(s.bins[t].Room)
	for k := range candidates {
		if c := &candidates[k]; c.amount >= 1-1e-6 {
			value += s.add(c, int(c.amount+1e-6))
		}
	}
	value += s.topUp()
	for range 4 {
		gain := s.swap(bound - value)
		if gain == 0 {
			break
		}
		value += gain + s.topUp()
	}
	pat = pattern{t, partsOf(s.tray.take)}
	count := 0
	for _, part := range pat.parts {
		count += part.Count
	}
	if count <= fewItems && value < bound*(1-1e-4) {
		tree := branching{solver: s, best: max(value, floor), steps: branchLimit}
		s.tray.reset(s.bins[t].Room)
		tree.search(0, 0, s.lp.roomValue())
		s.work += (branchLimit - tree.steps) * 8
		if tree.parts != nil {
			pat.parts, value = tree.parts, tree.best
		}
	}
	return pat, value, bound
}

// roomValue is the price of the whole bin at the relaxation's prices.
func (r *relaxation) roomValue() (sum float64) {
	for _, price := range r.prices {
		sum += price
	}
	return sum
}

func (s *solver) add(c *candidate, most int) float64 {
	n := s.tray.room(c.item, min(most, c.most-s.tray.take[c.item]))
	if n > 0 {
		s.tray.put(c.item, n)
	}
	return float64(n) * c.value
}

func (s *solver) topUp() (gain float64) {
	for k := range s.lp.candidates {
		gain += s.add(&s.lp.candidates[k], math.MaxInt32)
	}
	s.work += 8 * len(s.lp.candidates)
	return gain
}

// swap replaces a few of each item in the tray by the best other item, and returns the gain. gap is the most there
// is to gain.
func (s *solver) swap(gap float64) (total float64) {
	candidates, t := s.lp.candidates, &s.tray
	for k := range candidates {
		out := &candidates[k]
		if t.take[out.item] == 0 || out.value-out.cost >= gap-total {
			continue
		}
		var in *candidate
		best, bestOut, removed := out.value*1e-6, 0, 0
		for removed < 3 && t.take[out.item] > 0 {
			t.put(out.item, -1)
			removed++
			lost := float64(removed) * out.value
			for j := range candidates {
				c := &candidates[j]
				if j == k || c.cost-c.value >= gap {
					continue
				}
				if gain := float64(t.room(c.item, c.most-t.take[c.item]))*c.value - lost; gain > best {
					in, best, bestOut = c, gain, removed
				}
			}
			s.work += 8 * len(candidates)
		}
		t.put(out.item, removed-bestOut)
		if in != nil {
			s.add(in, math.MaxInt32)
			total += best
		}
	}
	return total
}

// branching is a depth-first search for the best load, over candidates in order of value for room.
type branching struct {
	*solver
	best  float64
	parts []Part
	steps int
}

func (b *branching) search(from int, value, room float64) {
	if value > b.best*(1+1e-9) {
		b.best, b.parts = value, partsOf(b.tray.take)
	}
	for k := from; k < len(b.lp.candidates) && b.steps > 0; k++ {
		c := &b.lp.candidates[k]
		b.steps--
		if c.cost > 0 && value+room*c.value/c.cost <= b.best {
			return
		}
		for n := b.tray.room(c.item, c.most); n > 0 && b.steps > 0; n-- {
			b.steps -= 2
			b.tray.put(c.item, n)
			b.search(k+1, value+float64(n)*c.value, room-float64(n)*c.cost)
			b.tray.put(c.item, -n)
		}
	}
}
