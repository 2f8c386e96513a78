package packing

import "math"

// master is the linear programme that mixes patterns, in fractions, to cover what a plan has left. It is solved by the
// revised simplex method, with one row for each item that is left and one for each limit.
type master struct {
	*solver
	// rowOf is -1 for an item that is used up. The limits' rows start at firstLimit.
	rowOf      []int
	firstLimit int
	// limitScale brings the limits' rows to the size of the items'.
	limitScale []float64

	columns                    []column
	basis                      []int
	inverse, level, duals, ray []float64
}

// column is a pattern, or one of the variables that stand for an item left out, a surplus or an unused limit.
type column struct {
	pattern
	cost    float64
	entries []entry
}

type entry struct {
	row    int
	amount float64
}

func (s *solver) newMaster(p *plan) *master {
	m := &master{solver: s, rowOf: make([]int, len(s.items))}
	start := func(level, cost float64) int {
		row := len(m.level)
		m.basis, m.level, m.duals = append(m.basis, len(m.columns)), append(m.level, level), append(m.duals, cost)
		m.columns = append(m.columns, column{cost: cost, entries: []entry{{row, 1}}})
		return row
	}
	for i, left := range p.left {
		if m.rowOf[i] = -1; left > 0 {
			m.rowOf[i] = start(float64(left), s.penalty[i])
			m.columns = append(m.columns, column{entries: []entry{{m.rowOf[i], -1}}})
		}
	}
	m.firstLimit = len(m.level)
	for l, spare := range p.spare {
		scale := 1.0
		for _, b := range s.bins {
			scale = max(scale, b.Uses[l])
		}
		m.limitScale = append(m.limitScale, 1/scale)
		start(max(spare, 0)/scale, 0)
	}
	n := len(m.level)
	m.inverse, m.ray = make([]float64, n*n), make([]float64, n)
	for row := range n {
		m.inverse[row*n+row] = 1
	}
	return m
}

func (m *master) offer(pat pattern) {
	b := &m.bins[pat.bin]
	c := column{pattern: pat, cost: b.Price, entries: make([]entry, 0, len(pat.parts)+len(b.Uses))}
	for _, part := range pat.parts {
		c.entries = append(c.entries, entry{m.rowOf[part.Item], float64(part.Count)})
	}
	for l, use := range b.Uses {
		if use > 0 {
			c.entries = append(c.entries, entry{m.firstLimit + l, use * m.limitScale[l]})
		}
	}
	m.columns = append(m.columns, c)
}

// optimise pivots until no column known is worth bringing in.
func (m *master) optimise() {
	// The bound ends a cycle among degenerate bases.
	for range 10 * len(m.level) {
		entering, best, gain := -1, 0.0, 0.0
		for k := range m.columns {
			c := &m.columns[k]
			g := -c.cost
			for _, e := range c.entries {
				g += m.duals[e.row] * e.amount
			}
			m.work += len(c.entries) + 2
			if g <= c.cost*1e-5+1e-3 {
				continue
			}
			// Gain for the money is a better guide than gain alone, which favours the largest bins.
			if score := g / (c.cost + tiny); score > best {
				entering, best, gain = k, score, g
			}
		}
		if entering < 0 || !m.enter(entering, gain) {
			return
		}
	}
}

func (m *master) enter(k int, gain float64) bool {
	n, entries := len(m.level), m.columns[k].entries
	leaving, reach := -1, math.Inf(1)
	for row := range n {
		var rate float64
		for _, e := range entries {
			rate += m.inverse[row*n+e.row] * e.amount
		}
		if m.ray[row] = rate; rate != 0 {
			m.work += n * 2 / 3
		}
		// The small addend prefers large pivots among ties, which keeps the inverse accurate.
		if rate > 1e-7 && (m.level[row]+tiny)/rate < reach {
			leaving, reach = row, (m.level[row]+tiny)/rate
		}
	}
	m.work += n * len(entries)
	if leaving < 0 {
		return false
	}
	reach = max(m.level[leaving], 0) / m.ray[leaving]
	addScaled(m.level, m.ray, -reach)
	m.basis[leaving], m.level[leaving] = k, reach
	addScaled(m.duals, pivot(m.inverse, m.ray, leaving), -gain)
	return true
}

// values writes what one more of each item would cost.
func (m *master) values(into []float64) {
	for i, row := range m.rowOf {
		if into[i] = 0; row >= 0 {
			into[i] = max(m.duals[row], 0)
		}
	}
}

// price is a bin's price together with that of the limits it uses up.
func (m *master) price(t int) float64 {
	price := m.bins[t].Price
	for l, use := range m.bins[t].Uses {
		price -= min(m.duals[m.firstLimit+l], 0) * use * m.limitScale[l]
	}
	return price
}

func (m *master) objective() (sum float64) {
	for row, k := range m.basis {
		sum += m.level[row] * m.columns[k].cost
	}
	return sum
}
