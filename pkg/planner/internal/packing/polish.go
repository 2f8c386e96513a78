package packing

import (
	"cmp"
	"math"
	"slices"
)

// window is how many bins are emptied and bought anew at a time.
const window = 6

// polish takes a few bins of a plan at a time, the worst filled first, and looks for a cheaper list of bins that holds
// their items and any that were left out.
func (s *solver) polish(p *plan, until int) *plan {
	for round, idle := 0, 0; s.work < until && len(p.bought) > 0 && idle < 12; round++ {
		size := window - round%3
		worst := size / 2
		if round == 0 && len(p.bought) <= 2*window {
			size = len(p.bought)
		}
		if round == 0 {
			worst = size
		}
		rest := s.emptied(p, size, worst)
		budget := p.price - rest.price
		if p.short() {
			budget = math.Inf(1)
		}
		share := 4
		if round == 0 {
			share = 2
		}
		found, complete := s.shop(rest, budget, size+3, s.work+(until-s.work)/share+20_000)
		if found != nil {
			p, idle = found, 0
		} else {
			idle++
		}
		if complete && len(rest.bought) == 0 {
			break
		}
	}
	return p
}

// emptied returns a plan without some of its bins: first the worst filled, and then any.
func (s *solver) emptied(p *plan, bins, worst int) *plan {
	p = p.clone()
	waste := func(pat pattern) float64 { return 1 - pat.value(s.worth)/s.bins[pat.bin].Price }
	for k := 0; k < bins && len(p.bought) > 0; k++ {
		pick := s.random.IntN(len(p.bought))
		if k < worst {
			most := math.Inf(-1)
			for j, pat := range p.bought {
				if w := waste(pat); w > most {
					pick, most = j, w
				}
			}
			s.work += 10 * len(p.bought)
		}
		s.account(p, p.bought[pick], -1)
		p.bought = slices.Delete(p.bought, pick, pick+1)
	}
	return p
}

// shopping is a search among lists of bins whose room adds up to what a plan has left.
type shopping struct {
	*solver
	base, found *plan
	budget      float64
	until       int
	// shelf holds the bins worth trying, dearest first.
	shelf []shelved
	list  []int
	spare []float64
}

// shelved is a bin under several measures: each dimension, blends of two, and the items' worth.
type shelved struct {
	bin int
	// gives is the part of what is left that the bin covers. rate is the lowest price of covering it all, and reach the
	// most that one bin gives, among this bin and those after it.
	gives, rate, reach []float64
}

// shop returns the base plan finished for less than budget with at most longest bins, or nil. It also reports whether
// it looked at every list.
func (s *solver) shop(base *plan, budget float64, longest, until int) (found *plan, complete bool) {
	sh := shopping{solver: s, base: base, budget: budget, until: until, spare: slices.Clone(base.spare)}
	sh.stock()
	if len(sh.shelf) == 0 {
		return nil, true
	}
	need := slices.Repeat([]float64{1}, len(sh.shelf[0].gives))
	// Short lists come first: they are few, and the likeliest to fit.
	for length := 1; length <= longest; length++ {
		sh.search(0, length, 0, need)
	}
	return sh.found, s.work < until
}

func (sh *shopping) stock() {
	total, worth := make([]float64, len(sh.tray.free)), 0.0
	for i, n := range sh.base.left {
		addScaled(total, sh.items[i].Size, float64(n))
		worth += float64(n) * sh.worth[i]
	}
	var after shelved
	for t := range sh.bins {
		b := &sh.bins[t]
		useful := false
		for i, n := range sh.base.left {
			useful = useful || n > 0 && b.most[i] > 0
		}
		if b.Price >= sh.budget || !useful {
			continue
		}
		part := func(room, of float64) float64 {
			if room >= of {
				return 1
			}
			return room / of
		}
		gives := []float64{part(b.yield, worth), part(b.Room[0], total[0])}
		for d := 1; d < len(total); d++ {
			g := part(b.Room[d], total[d])
			gives = append(gives, g, 0.8*gives[1]+0.2*g, 0.5*gives[1]+0.5*g)
		}
		item := shelved{bin: t, gives: gives, rate: make([]float64, len(gives)), reach: slices.Clone(gives)}
		for k, g := range gives {
			if item.rate[k] = b.Price / max(g, tiny); after.gives != nil {
				item.rate[k], item.reach[k] = min(item.rate[k], after.rate[k]), max(g, after.reach[k])
			}
		}
		sh.shelf, after = append(sh.shelf, item), item
		sh.work += len(sh.items) + 200
	}
	slices.Reverse(sh.shelf)
}

// search adds exactly slots more bins, from the shelf at from onwards.
func (sh *shopping) search(from, slots int, price float64, need []float64) {
	var scratch [16]float64
	rest := append(scratch[:0], need...)
	for k := from; k < len(sh.shelf) && sh.work < sh.until; k++ {
		item := &sh.shelf[k]
		b := &sh.bins[item.bin]
		sh.work += 2 * len(need)
		lacking := 0.0
		for m, n := range need {
			if n > item.reach[m]*float64(slots)+tiny || price+n*item.rate[m] >= sh.budget*(1+tiny) {
				return
			}
			rest[m] = n - item.gives[m]
			lacking = max(lacking, rest[m])
		}
		if price+b.Price >= sh.budget || slots == 1 && lacking > tiny || !within(b.Uses, sh.spare) {
			continue
		}
		sh.list = append(sh.list, item.bin)
		addScaled(sh.spare, b.Uses, -1)
		if slots > 1 {
			sh.search(k, slots-1, price+b.Price, rest)
		} else if p := sh.distribute(); p != nil {
			sh.found, sh.budget = p, p.price-sh.base.price
		}
		addScaled(sh.spare, b.Uses, 1)
		sh.list = sh.list[:len(sh.list)-1]
	}
}

// distribute tries to put all that is left into the listed bins, filling the smallest first.
func (sh *shopping) distribute() *plan {
	left, places := slices.Clone(sh.base.left), make([]int, len(sh.items))
	slack := make([]float64, len(sh.tray.free))
	for _, t := range sh.list {
		addScaled(slack, sh.bins[t].Room, 1)
		for i, most := range sh.bins[t].most {
			places[i] += most
		}
	}
	sh.work += len(left)*(len(sh.list)+6) + 100
	for i, n := range left {
		if n > places[i] {
			return nil
		}
		addScaled(slack, sh.items[i].Size, -float64(n))
	}
	values, filled := make([]float64, len(left)), make([]pattern, 0, len(sh.list))
	for _, t := range slices.Backward(sh.list) {
		b := &sh.bins[t]
		var volume float64
		for i, n := range left {
			places[i] -= b.most[i]
			// Room is as precious as it is scarce.
			values[i] = 0
			for d, size := range sh.items[i].Size {
				values[i] += size / (slack[d] + b.Room[d]/200 + 1)
			}
			volume = max(volume, values[i]*float64(min(n, b.most[i])))
		}
		for i, n := range left {
			// Large items go first, and before them those that the later bins have no place for.
			if values[i] *= 1 + 0.02/float64(max(b.most[i], 1)); n > places[i] {
				values[i] += volume
			}
		}
		pat, _, _ := sh.fill(t, values, left, 0)
		addScaled(slack, b.Room, -1)
		for _, part := range pat.parts {
			left[part.Item] -= part.Count
			addScaled(slack, sh.items[part.Item].Size, float64(part.Count))
		}
		if slices.Min(slack) < 0 {
			return nil
		}
		if len(pat.parts) > 0 {
			filled = append(filled, pat)
		}
	}
	if slices.Max(left) > 0 {
		return nil
	}
	p := sh.base.clone()
	for _, pat := range slices.SortedStableFunc(slices.Values(filled), func(a, b pattern) int { return cmp.Compare(b.bin, a.bin) }) {
		sh.buy(p, pat, 1)
	}
	return p
}
