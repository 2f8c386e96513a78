package planner

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"

	"drover.dev/drover/pkg/api"
)

// draft takes the waiting pods one at a time, as the scheduler would. Each gets room on a host, or else a zone (or
// whatever wide domains its rules speak of) in which to buy. Which machines to buy there is left to the packing.
type draft struct {
	*solver
	// relaxed drafts give up preferences.
	relaxed bool
	moves   []move
	parcels []*parcel
	// bundles are the parcels that other pods may join, because they must share a node with a pod in them.
	bundles []*parcel
	// opened counts the domains without a node that each spread has been given.
	opened map[*tally]int
}

// move puts one pod of a group on a host, or in one copy of a parcel.
type move struct {
	pod    *corev1.Pod
	group  *group
	host   *host
	parcel *parcel
	copy   int
}

// parcel is pods that go on one new machine together, at one of some sites. Most hold a single pod, in many copies.
type parcel struct {
	members []*group
	size    vector
	sites   []*site
	copies  int
	// hosts has the machine bought for each copy, as far as the limits allowed.
	hosts []*host
}

// cell is the sites that lie in the same domains, as far as one group cares. The cheapest is first.
type cell struct {
	sites  []*site
	liking int
	price  api.Money
	parcel *parcel
}

// errand is a group during a draft.
type errand struct {
	*group
	left int
	keys []int
	// hosts and cells are where its pods could go, the best first.
	hosts []*host
	cells []*cell
}

func (d *draft) run() {
	var errands []*errand
	for _, g := range d.groups {
		if len(g.waiting) > 0 && g.held == "" {
			e := &errand{group: g, left: len(g.waiting), keys: g.sharedKeys()}
			e.cells = d.cellsOf(e)
			errands = append(errands, e)
		}
	}
	slices.SortStableFunc(errands, func(a, b *errand) int {
		return cmp.Or(cmp.Compare(helpers.PodPriority(b.pod), helpers.PodPriority(a.pod)), a.stage()-b.stage(), cmp.Compare(b.bulk(), a.bulk()))
	})
	for _, e := range errands {
		d.openDomains(e)
	}
	// A pod may be waiting for another that comes later.
	for moved := -1; moved < len(d.moves); {
		moved = len(d.moves)
		for _, e := range errands {
			if e.left > 0 {
				e.hosts = d.hostsOf(e.group)
			}
			for e.left > 0 && (d.toHost(e) || d.toBundle(e) || d.toCell(e)) {
				e.left--
			}
		}
		errands = slices.DeleteFunc(errands, func(e *errand) bool { return e.left == 0 || e.none() })
	}
}

// stage orders the groups: those with the least choice first, and those that follow others last.
func (e *errand) stage() int {
	switch {
	case len(e.cells) == 0:
		return 0
	case len(e.near) > 0:
		return 4
	case slices.ContainsFunc(e.apart, func(r rule) bool { return !r.perNode() }):
		return 1
	case len(e.spreads) > 0:
		return 3
	}
	return 2
}

// bulk weighs a core as 4 GiB, and puts any device before both.
func (g *group) bulk() float64 {
	const memoryPerMillicore = 4 << 20
	return g.request.cpu + g.request.memory/memoryPerMillicore + float64(len(g.request.other))*1e6
}

func (d *draft) hostsOf(g *group) (hosts []*host) {
	for _, h := range d.hosts {
		// Without rules or preferences, the first hosts that fit are all that is needed.
		if g.none() && g.preference == nil && len(hosts) == len(g.waiting) {
			break
		}
		if !h.closed && (h.free == nil || h.free.holds(g.size)) && g.wishes.refusal(&h.place) == "" && (!g.none() || d.free(h).holds(g.size)) {
			hosts = append(hosts, h)
		}
	}
	slices.SortStableFunc(hosts, func(a, b *host) int { return g.liking(&b.place) - g.liking(&a.place) })
	return hosts
}

func (d *draft) cellsOf(e *errand) (cells []*cell) {
	for _, at := range d.sites {
		if e.wishes.refusal(&at.place) != "" {
			continue
		}
		c := at.cheapest(e.size)
		if c == nil {
			continue
		}
		liking := e.liking(&at.place) * passIf(!d.relaxed)
		i := slices.IndexFunc(cells, func(other *cell) bool { return e.sameDomains(other.sites[0], at) })
		switch {
		case i < 0:
			cells = append(cells, &cell{sites: []*site{at}, liking: liking, price: c.price})
		case liking > cells[i].liking:
			*cells[i] = cell{sites: []*site{at}, liking: liking, price: c.price}
		case liking == cells[i].liking && c.price < cells[i].price:
			cells[i].sites, cells[i].price = slices.Insert(cells[i].sites, 0, at), c.price
		case liking == cells[i].liking:
			cells[i].sites = append(cells[i].sites, at)
		}
	}
	slices.SortStableFunc(cells, func(a, b *cell) int { return cmp.Or(b.liking-a.liking, cmp.Compare(a.price, b.price)) })
	return cells
}

func (e *errand) sameDomains(a, b *site) bool {
	return !slices.ContainsFunc(e.keys, func(k int) bool { return a.domains[k] != b.domains[k] })
}

// openDomains makes the domains in which a group can buy part of its spreads, though they have no node yet: as many
// as there are machines left to buy.
func (d *draft) openDomains(e *errand) {
	for _, s := range e.spreads {
		if s.perNode() {
			continue
		}
		left, opened := d.machinesLeft(), d.opened[s.tally]
		e.cells = slices.DeleteFunc(e.cells, func(c *cell) bool {
			p := &c.sites[0].place
			if !s.at(p).known && opened < left && p.domains[s.key] != absent {
				s.admit(p)
				opened++
			}
			return !s.at(p).known && !s.soft
		})
		d.opened[s.tally] = opened
	}
}

func (d *draft) toHost(e *errand) bool {
	for i := 0; i < len(e.hosts); i++ {
		h := e.hosts[i]
		if e.rules.refusal(&h.place) != "" {
			continue
		}
		if !d.free(h).holds(e.size) {
			// Move the hosts before it up, which costs less than moving all those after it.
			copy(e.hosts[1:], e.hosts[:i])
			e.hosts, i = e.hosts[1:], i-1
			continue
		}
		d.occupy(e.group, h)
		d.moves = append(d.moves, move{group: e.group, host: h})
		return true
	}
	return false
}

func (d *draft) toCell(e *errand) bool {
	var best *cell
	var bestSite *site
	var bestCrowd int
	for _, c := range e.cells {
		if best != nil && c.liking < best.liking {
			break
		}
		i := slices.IndexFunc(c.sites, func(at *site) bool { return e.rules.refusal(&at.place) == "" })
		if i < 0 {
			continue
		}
		if crowd := e.crowd(&c.sites[i].place); best == nil || crowd < bestCrowd {
			best, bestSite, bestCrowd = c, c.sites[i], crowd
		}
	}
	if best == nil {
		return false
	}
	anchor := slices.ContainsFunc(e.counted, func(t *tally) bool { return t.attracts && t.perNode() })
	if best.parcel == nil || anchor {
		sites := slices.DeleteFunc(slices.Clone(best.sites), func(at *site) bool { return e.rules.refusal(&at.place) != "" })
		best.parcel = &parcel{members: []*group{e.group}, size: e.size, sites: sites}
		if d.parcels = append(d.parcels, best.parcel); anchor {
			d.bundles = append(d.bundles, best.parcel)
		}
	}
	e.enter(&bestSite.place)
	d.moves = append(d.moves, move{group: e.group, parcel: best.parcel, copy: best.parcel.copies})
	best.parcel.copies++
	return true
}

// crowd counts the pods in a place's domains for the spreads that would not refuse this pod, but that it can upset.
func (e *errand) crowd(p *place) (sum int) {
	for _, t := range e.counted {
		if t.eligible != nil && !t.perNode() && !slices.ContainsFunc(e.spreads, func(s spread) bool { return s.tally == t && !s.soft }) {
			sum += t.at(p).count
		}
	}
	return sum
}

// toBundle puts a pod that must share a node with another on the machine that is to be bought for that other.
func (d *draft) toBundle(e *errand) bool {
	if !slices.ContainsFunc(e.near, func(r rule) bool { return r.perNode() && r.total > 0 }) {
		return false
	}
	for i, b := range d.bundles {
		size := slices.Clone(b.size).add(e.size, 1)
		var sites []*site
		for _, at := range b.sites {
			joined := at.place
			joined.residents = slices.Concat(at.residents, b.members)
			if e.wishes.refusal(&joined) == "" && e.rules.refusal(&joined) == "" && at.cheapest(size) != nil && (sites == nil || e.sameDomains(sites[0], at)) {
				sites = append(sites, at)
			}
		}
		if sites == nil {
			continue
		}
		b.members, b.size, b.sites = append(b.members, e.group), size, sites
		e.enter(&sites[0].place)
		d.moves = append(d.moves, move{group: e.group, parcel: b})
		// The bundles take turns.
		d.bundles = append(slices.Delete(d.bundles, i, i+1), b)
		return true
	}
	return false
}
