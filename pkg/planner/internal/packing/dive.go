package packing

import (
	"cmp"
	"slices"
)

const (
	// worthwhile is the least gain, as a part of its price, for which a new pattern is taken up.
	worthwhile = 2e-4
	patience   = 8
	// closeEnough is the distance from the programme's cost, as a part of it, at which the search for better ends.
	closeEnough = 1e-3
)

// redive empties a part of a plan's bins, the worst filled and some drawn by lot, and dives for their items anew. A
// dive leaves its waste in its last bins, and a second one has other items to mix with theirs.
func (s *solver) redive(p *plan, until int) *plan {
	for round := 0; s.work < until && round < 30 && len(p.bought) > window && !s.settled(p); round++ {
		rest := s.emptied(p, max(min(len(p.bought)/2, 40)>>(round%3), window), window/2)
		p = s.dive(rest, p, s.work+(until-s.work)/2)
	}
	return p
}

func (s *solver) settled(p *plan) bool { return !p.short() && p.price <= s.bound*(1+closeEnough) }

// dive solves the master programme, buys the patterns that it uses whole, and solves it again for the rest, until
// p is finished or the work reaches until. seed supplies the first patterns, and is returned if it is better.
func (s *solver) dive(p, seed *plan, until int) *plan {
	best := seed
	pool := slices.CompactFunc(slices.Clone(seed.bought), func(a, b pattern) bool { return &a.parts[0] == &b.parts[0] })
	values, prices := make([]float64, len(s.items)), s.prices()
	for root := true; p.short() && (root || s.work < until); root = false {
		m := s.newMaster(p)
		for _, pat := range pool {
			if pat = pat.trimmed(p.left); len(pat.parts) > 0 && within(s.bins[pat.bin].Uses, p.spare) {
				m.offer(pat)
			}
		}
		share := 4
		if root {
			share = 2
		}
		m.generate(p, values, s.work+(until-s.work)/share)
		if s.bound == 0 {
			s.bound = m.objective()
			s.learn(values, p.left)
		}
		for t := range prices {
			prices[t] = m.price(t)
		}
		if pool = m.settle(p); pool == nil {
			break
		}
		best = s.orElse(best, s.closing(p))
	}
	for i := range values {
		// An item that the programme gets for nothing must still be packed.
		values[i] = max(values[i], s.alone[i]/10)
	}
	return s.better(best, s.greedy(p, values, prices))
}

// learn keeps the values of the whole problem's programme for the search that follows.
func (s *solver) learn(values []float64, left []int) {
	s.worth = slices.Clone(values)
	for t := range s.bins {
		_, value, bound := s.fill(t, values, left, s.bins[t].Price)
		if value > 0 {
			bound = min(bound, max(value, s.bins[t].Price)*1.002)
		}
		s.bins[t].yield = bound
	}
}

// generate adds patterns that lower the programme's cost, until it finds none or the work reaches until.
func (m *master) generate(p *plan, values []float64, until int) {
	m.optimise()
	m.values(values)
	// Most new patterns are for bins that are in use, so the others are tried only now and then.
	hot := make([]bool, len(m.bins))
	for round, idle, everyBin := 0, 0, true; m.work < until; round++ {
		clear(hot)
		for _, k := range m.basis {
			if c := &m.columns[k]; c.parts != nil {
				hot[c.bin] = true
			}
		}
		before, known := m.objective(), len(m.columns)
		for t := range m.bins {
			if !hot[t] && !everyBin || !within(m.bins[t].Uses, p.spare) || m.work >= until {
				continue
			}
			floor := m.price(t) * (1 + worthwhile)
			if pat, value, _ := m.fill(t, values, p.left, floor); value > floor {
				m.offer(pat)
				m.optimise()
				m.values(values)
			}
		}
		// New patterns may take a few rounds to pay, where the programme is degenerate.
		if idle++; m.objective() < before*(1-1e-5) {
			idle = 0
		}
		stalled := len(m.columns) == known || idle > patience
		if stalled && everyBin {
			return
		}
		everyBin = stalled || round%6 == 5
	}
}

// settle buys the whole part of the programme's solution, or else its most used pattern. It returns the patterns in
// use, or nil when it could buy nothing.
func (m *master) settle(p *plan) (pool []pattern) {
	var rows []int
	for row, k := range m.basis {
		if m.columns[k].parts != nil {
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(m.level[b], m.level[a]) })
	bought := 0
	for _, row := range rows {
		pat := m.columns[m.basis[row]].pattern
		pool = append(pool, pat)
		times := int(m.level[row] + 1e-6)
		if bought == 0 && m.level[row] > 1e-6 {
			times = max(times, 1)
		}
		if pat = pat.trimmed(p.left); len(pat.parts) > 0 {
			bought += m.buy(p, pat, times)
		}
	}
	if bought == 0 {
		return nil
	}
	return pool
}
