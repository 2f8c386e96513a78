package packing

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// solver is a Problem cut down to the bins that are worth buying.
type solver struct {
	items  []Item
	bins   []bin
	limits []float64
	// alone is the price of an item's share of its cheapest bin, and penalty the price of leaving it out.
	alone, penalty []float64
	// worth is the best estimate so far of what each item costs in a good plan.
	worth []float64
	// bound is the cost of the whole problem's programme, once that is solved.
	bound  float64
	random *rand.Rand
	tray   tray
	lp     relaxation
	work   int
}

type bin struct {
	Bin
	index int
	// most is how many of each item the bin takes on their own.
	most []int
	// yield bounds the sum of solver.worth that the bin can hold.
	yield float64
}

// pattern is one way to fill a bin.
type pattern struct {
	bin   int
	parts []Part
}

// plan is a list of bins, what it leaves unpacked, and what it leaves of the limits.
type plan struct {
	bought []pattern
	price  float64
	left   []int
	spare  []float64
}

const (
	// A plan may cost this many times more to leave nothing out.
	penaltyFactor = 1000
	// rankFactor is how much more an item matters than one of the rank below, for the first few ranks.
	rankFactor, mostRanks = 20, 3
)

func newSolver(p Problem) *solver {
	s := &solver{items: slices.Clone(p.Items), limits: p.Limits, tray: newTray(p.Items)}
	s.random = rand.New(rand.NewPCG(1, 1)) //nolint:gosec // the sequence must repeat
	s.keepUseful(p.Bins)
	s.alone, s.penalty = make([]float64, len(s.items)), make([]float64, len(s.items))
	for i := range s.items {
		item := &s.items[i]
		share, whole := math.Inf(1), math.Inf(1)
		for _, b := range s.bins {
			if b.most[i] == 0 {
				continue
			}
			part := 1 / float64(s.tray.alone(i))
			for d, size := range item.Size {
				if size > 0 {
					part = max(part, size/p.Bins[b.index].Room[d])
				}
			}
			share, whole = min(share, part*b.Price), min(whole, b.Price)
		}
		if math.IsInf(share, 1) {
			item.Count = 0
			continue
		}
		s.alone[i] = share
		s.penalty[i] = (whole + share*penaltyFactor) * math.Pow(rankFactor, float64(min(item.Rank, mostRanks)))
	}
	s.worth = s.alone
	return s
}

// keepUseful drops each bin that a cheaper one can stand in for.
func (s *solver) keepUseful(all []Bin) {
	total := make([]float64, len(s.tray.free))
	for _, item := range s.items {
		addScaled(total, item.Size, float64(item.Count))
	}
	order := make([]int, len(all))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(all[a].Price, all[b].Price), a-b) })
	room := make([]float64, len(total))
	for _, index := range order {
		b := bin{Bin: all[index], index: index, yield: math.Inf(1)}
		// Room beyond what all items need together is worth nothing.
		for d := range room {
			room[d] = min(b.Room[d], total[d])
		}
		b.Room = room
		if !within(b.Uses, s.limits) || s.covered(&b) {
			continue
		}
		b.Room, b.most = slices.Clone(room), make([]int, len(s.items))
		for i, item := range s.items {
			if item.Classes[b.Class] {
				b.most[i] = fitting(item.Size, room, min(item.Count, s.tray.alone(i)))
			}
		}
		if slices.Max(b.most) > 0 {
			s.bins = append(s.bins, b)
		}
	}
}

func (s *solver) covered(b *bin) bool {
	for k := range slices.Backward(s.bins) {
		by := &s.bins[k]
		if within(b.Room, by.Room) && within(by.Uses, b.Uses) && (by.Class == b.Class ||
			!slices.ContainsFunc(s.items, func(item Item) bool { return item.Classes[b.Class] && !item.Classes[by.Class] })) {
			return true
		}
	}
	return false
}

func (s *solver) prices() []float64 {
	prices := make([]float64, len(s.bins))
	for t, b := range s.bins {
		prices[t] = b.Price
	}
	return prices
}

func (s *solver) emptyPlan() *plan {
	p := &plan{left: make([]int, len(s.items)), spare: slices.Clone(s.limits)}
	for i, item := range s.items {
		p.left[i] = item.Count
	}
	return p
}

func (p *plan) clone() *plan {
	return &plan{bought: slices.Clone(p.bought), price: p.price, left: slices.Clone(p.left), spare: slices.Clone(p.spare)}
}

func (p *plan) short() bool { return slices.Max(p.left) > 0 }

// buy adds up to times bins of a pattern, as far as items and limits last, and returns how many.
func (s *solver) buy(p *plan, pat pattern, times int) int {
	b := &s.bins[pat.bin]
	times = fitting(b.Uses, p.spare, times)
	for _, part := range pat.parts {
		times = min(times, p.left[part.Item]/part.Count)
	}
	for range times {
		p.bought = append(p.bought, pat)
	}
	s.account(p, pat, times)
	return times
}

func (s *solver) account(p *plan, pat pattern, times int) {
	b := &s.bins[pat.bin]
	p.price += b.Price * float64(times)
	addScaled(p.spare, b.Uses, -float64(times))
	for _, part := range pat.parts {
		p.left[part.Item] -= part.Count * times
	}
}

func (s *solver) better(a, b *plan) *plan {
	excess := b.price - a.price
	for i := range s.items {
		excess += float64(b.left[i]-a.left[i]) * s.penalty[i]
	}
	// Packing everything beats any saving.
	if a.short() && !b.short() || excess < 0 && (a.short() || !b.short()) {
		return b
	}
	return a
}

func (s *solver) loads(p *plan) []Load {
	loads := make([]Load, len(p.bought))
	for k, pat := range p.bought {
		loads[k] = Load{Bin: s.bins[pat.bin].index, Parts: pat.parts}
	}
	return loads
}

func (p pattern) value(values []float64) (sum float64) {
	for _, part := range p.parts {
		sum += float64(part.Count) * values[part.Item]
	}
	return sum
}

// trimmed returns the pattern without the items that are used up.
func (p pattern) trimmed(left []int) pattern {
	parts := make([]Part, 0, len(p.parts))
	for _, part := range p.parts {
		if n := min(part.Count, left[part.Item]); n > 0 {
			parts = append(parts, Part{part.Item, n})
		}
	}
	return pattern{p.bin, parts}
}

func within(size, room []float64) bool {
	for d, amount := range size {
		if amount > room[d] && amount > 0 {
			return false
		}
	}
	return true
}

// fitting returns how many of a size fit in room, up to most.
func fitting(size, room []float64, most int) int {
	n := float64(most)
	for d, amount := range size {
		if amount*n > room[d] && amount > 0 {
			if amount > room[d] {
				return 0
			}
			n = math.Floor(room[d] / amount)
		}
	}
	return int(n)
}

func addScaled(to, from []float64, factor float64) {
	to = to[:len(from)]
	for d, amount := range from {
		to[d] += amount * factor
	}
}

func dot(a, b []float64) (sum float64) {
	b = b[:len(a)]
	for d, amount := range a {
		sum += amount * b[d]
	}
	return sum
}
