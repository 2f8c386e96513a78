package planner

import (
	"slices"

	helpers "k8s.io/component-helpers/scheduling/corev1"

	"drover.dev/drover/pkg/planner/internal/packing"
)

// buy chooses the machines for some parcels, and tells each parcel which are its.
func (s *solver) buy(parcels []*parcel) (hosts []*host) {
	if len(parcels) == 0 {
		return nil
	}
	var problem packing.Problem
	var queues [][]*parcel
	problem.Items, queues = s.itemsOf(parcels)
	copies := 0
	for _, item := range problem.Items {
		copies += item.Count
	}
	allowances := s.allowances(copies)
	for _, a := range allowances {
		problem.Limits = append(problem.Limits, a.spare)
	}
	var choices []*choice
	for _, at := range s.sites {
		if !slices.ContainsFunc(problem.Items, func(item packing.Item) bool { return item.Classes[at.index] }) {
			continue
		}
		for _, c := range at.front {
			// The billionth added makes fewer machines win a tie, and a free offer have a price.
			bin := packing.Bin{Price: float64(c.price + 1), Room: c.free, Class: at.index}
			for _, a := range allowances {
				bin.Uses = append(bin.Uses, a.use(c))
			}
			choices, problem.Bins = append(choices, c), append(problem.Bins, bin)
		}
	}
	for _, load := range packing.Solve(problem) {
		c := choices[load.Bin]
		h := &host{id: c.site.id, node: c.site.node, bought: c}
		hosts = append(hosts, h)
		for _, part := range load.Parts {
			for range part.Count {
				p := queues[part.Item][0]
				if p.hosts = append(p.hosts, h); len(p.hosts) == p.copies {
					queues[part.Item] = queues[part.Item][1:]
				}
			}
		}
	}
	return hosts
}

// itemsOf merges the parcels that pack alike. It returns the parcels behind each item too.
func (s *solver) itemsOf(parcels []*parcel) (items []packing.Item, queues [][]*parcel) {
	adds, caps := nodeTallies(parcels)
	var priorities []int32
	for _, p := range parcels {
		priorities = append(priorities, helpers.PodPriority(p.members[0].pod))
	}
	ranks := slices.Compact(slices.Sorted(slices.Values(priorities)))
	byKey := map[string]int{}
	var k key
	for i, p := range parcels {
		item := packing.Item{Size: p.size, Adds: adds[i], Caps: caps[i], Rank: slices.Index(ranks, priorities[i])}
		k = k[:0].count(item.Rank)
		for _, amount := range p.size {
			k = k.number(amount)
		}
		for _, tallies := range [][]packing.Tally{item.Adds, item.Caps} {
			k = k.count(len(tallies))
			for _, t := range tallies {
				k = k.count(t.Counter).count(t.N)
			}
		}
		slices.SortFunc(p.sites, func(a, b *site) int { return a.index - b.index })
		for _, at := range p.sites {
			k = k.count(at.index)
		}
		j, seen := byKey[string(k)]
		if !seen {
			item.Classes = make([]bool, len(s.sites))
			for _, at := range p.sites {
				item.Classes[at.index] = true
			}
			j, byKey[string(k)] = len(items), len(items)
			items, queues = append(items, item), append(queues, nil)
		}
		items[j].Count += p.copies
		queues[j] = append(queues[j], p)
	}
	return items, queues
}

// nodeTallies returns what each parcel adds to the tallies that are kept by node, and how it caps them. It leaves out
// the caps that all the parcels together would not reach.
func nodeTallies(parcels []*parcel) (adds, caps [][]packing.Tally) {
	adds, caps = make([][]packing.Tally, len(parcels)), make([][]packing.Tally, len(parcels))
	totals, capped := map[int]int{}, map[int]bool{}
	for i, p := range parcels {
		for _, g := range p.members {
			for _, t := range g.counted {
				if t.perNode() {
					adds[i] = plus(adds[i], t.id)
					totals[t.id] += p.copies
				}
			}
		}
	}
	for i, p := range parcels {
		limit := func(t *tally, most int) {
			if t.perNode() && totals[t.id] > most {
				caps[i], capped[t.id] = append(caps[i], packing.Tally{Counter: t.id, N: most}), true
			}
		}
		for _, g := range p.members {
			for _, r := range g.apart {
				limit(r.tally, passIf(slices.Contains(g.counted, r.tally)))
			}
			for _, s := range g.spreads {
				// A bundle's members were checked in turn, and may add up to more than the skew.
				limit(s.tally, max(s.maxSkew, countOf(adds[i], s.id)))
			}
		}
	}
	for i := range adds {
		adds[i] = slices.DeleteFunc(adds[i], func(t packing.Tally) bool { return !capped[t.Counter] })
	}
	return adds, caps
}

func plus(tallies []packing.Tally, counter int) []packing.Tally {
	if i := slices.IndexFunc(tallies, func(t packing.Tally) bool { return t.Counter == counter }); i >= 0 {
		tallies[i].N++
		return tallies
	}
	return append(tallies, packing.Tally{Counter: counter, N: 1})
}

func countOf(tallies []packing.Tally, counter int) int {
	if i := slices.IndexFunc(tallies, func(t packing.Tally) bool { return t.Counter == counter }); i >= 0 {
		return tallies[i].N
	}
	return 0
}
