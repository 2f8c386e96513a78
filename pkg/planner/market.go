package planner

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
)

const (
	// unnamed is the name of a node yet to be bought. No real node can have it.
	unnamed = "(new)"

	// The kubelet still sets these.
	labelArchBeta = "beta.kubernetes.io/arch"
	labelOSBeta   = "beta.kubernetes.io/os"
)

// site is the offers of one pool that no pod can tell apart but by size and price. Labels are matched once for each
// site, of which there are a few where there are thousands of offers.
type site struct {
	place
	index, pool int
	choices     []*choice
	// daemons is what the daemons that would run here take.
	daemons vector
	// front holds the choices that can be bought now and that no cheaper one stands in for, cheapest first.
	front []*choice
}

// choice is one offer of one pool.
type choice struct {
	offer       *api.Offer
	site        *site
	price       api.Money
	allocatable vector
	// free is set for the choices that have been in a front.
	free vector
}

type siteKey struct {
	api.OfferKey
	arch             api.Arch
	family, gpuModel string
	gpus             int
	gpuMemory        api.MiB
}

// detail says which of an offer's traits some pod looks at.
type detail struct{ zone, region, capacityType, family, gpus, everything bool }

func (s *solver) detail() (d detail) {
	for _, name := range s.peers.keys {
		s.looksAt[name] = true
	}
	for _, driver := range s.storage.drivers {
		for name, like := range driver.Topology {
			s.looksAt[like] = s.looksAt[like] || s.looksAt[name]
		}
	}
	for name := range (&api.Offer{GPUs: 1, GPUMemory: 1}).Labels() {
		if !s.looksAt[name] {
			continue
		}
		switch name {
		case corev1.LabelArchStable, corev1.LabelOSStable, api.LabelProvider:
		case corev1.LabelTopologyZone, api.LabelZone:
			d.zone = true
		case corev1.LabelTopologyRegion, api.LabelRegion:
			d.region = true
		case api.LabelCapacityType:
			d.capacityType = true
		case api.LabelFamily:
			d.family = true
		case api.LabelAcceleratorName, api.LabelAcceleratorCount, api.LabelAcceleratorMemory:
			d.gpus = true
		default:
			d.everything = true
		}
	}
	return d
}

func (d detail) keyOf(o *api.Offer) (k siteKey) {
	k.Provider, k.arch = o.Provider, o.Arch
	if d.everything {
		k.OfferKey = o.OfferKey
	}
	if d.zone {
		k.Zone = o.Zone
	}
	if d.region {
		k.Region = o.Region
	}
	if d.capacityType {
		k.CapacityType = o.CapacityType
	}
	if d.family {
		k.family = o.Family
	}
	if d.gpus {
		k.gpuModel, k.gpus, k.gpuMemory = o.GPUModel, o.GPUs, o.GPUMemory
	}
	return k
}

func (s *solver) addSites() {
	detail := s.detail()
	type size struct {
		cpu, disk, gpus, volumes int
		memory                   api.MiB
		provider                 api.Provider
	}
	estimates := map[size]vector{}
	for p := range s.in.Pools {
		pool, sites := &s.in.Pools[p], map[siteKey]*site{}
		choices := make([]choice, len(pool.Offers))
		var at *site
		var estimate vector
		var lastKey siteKey
		var lastSize size
		for i := range pool.Offers {
			o := &pool.Offers[i]
			if k := detail.keyOf(o); at == nil || k != lastKey {
				if at, lastKey = sites[k], k; at == nil {
					at = s.newSite(p, o)
					sites[k] = at
				}
			}
			if k := (size{o.CPU, o.DiskGiB, o.GPUs, o.MaxVolumes, o.Memory, o.Provider}); estimate == nil || k != lastSize {
				if estimate, lastSize = estimates[k], k; estimate == nil {
					estimate = s.estimate(o)
					estimates[k] = estimate
				}
			}
			choices[i] = choice{offer: o, site: at, price: o.HourlyCost, allocatable: estimate}
			if learned, ok := pool.Learned[o.InstanceType]; ok {
				choices[i].allocatable = s.dims.overlay(slices.Clone(estimate), learned)
			}
			at.choices = append(at.choices, &choices[i])
		}
	}
}

func (s *solver) estimate(o *api.Offer) vector {
	v := s.dims.zero()
	if disk := slices.Index(s.dims, corev1.ResourceEphemeralStorage); disk >= 0 && o.DiskGiB == 0 {
		// A price list need not say how large the disk is.
		v[disk] = plenty
	}
	s.storage.setSlots(s.dims, v, unnamed, o)
	return s.dims.overlay(v, s.in.Scheduling.Allocatable(o))
}

func (s *solver) newSite(p int, o *api.Offer) *site {
	pool := &s.in.Pools[p]
	node := &corev1.Node{
		Name: unnamed, Labels: api.NodeLabels(o, pool.Fleet, pool.Labels),
		Spec: corev1.NodeSpec{Taints: api.NodeTaints(pool.Taints)},
	}
	node.Labels[corev1.LabelHostname] = unnamed
	s.completeLabels(node.Labels)
	at := &site{index: len(s.sites), pool: p, daemons: s.dims.zero()}
	at.place = place{id: len(s.in.Nodes) + at.index, node: node, domains: s.peers.locate(node, "")}
	at.residents = s.daemonsOn(&at.place)
	for _, daemon := range at.residents {
		at.daemons.add(daemon.size, 1)
	}
	s.sites = append(s.sites, at)
	return at
}

// completeLabels adds the labels that a new node gets from others than Drover.
func (s *solver) completeLabels(labels map[string]string) {
	labels[labelArchBeta], labels[labelOSBeta] = labels[corev1.LabelArchStable], labels[corev1.LabelOSStable]
	s.storage.labelTopology(labels)
}

// restock works out each site's front under what is left of the limits.
func (s *solver) restock() {
	room := s.dims.zero()
	for _, at := range s.sites {
		open := make([]*choice, 0, len(at.choices))
		for _, c := range at.choices {
			// Equal offers in other zones come one after another.
			twin := len(open) > 0 && open[len(open)-1].price <= c.price && &open[len(open)-1].allocatable[0] == &c.allocatable[0]
			if !twin && !c.offer.SoldOut && s.overLimit(c) == (limitHit{}) {
				open = append(open, c)
			}
		}
		slices.SortStableFunc(open, func(a, b *choice) int { return cmp.Compare(a.price, b.price) })
		sizeLimited := s.sizeLimited(at.pool)
		at.front = nil
	next:
		for _, c := range open {
			for _, other := range slices.Backward(at.front) {
				if other.allocatable.holds(c.allocatable) && (!sizeLimited || other.offer.CPU <= c.offer.CPU && other.offer.GPUs <= c.offer.GPUs) {
					continue next
				}
			}
			if c.room(room).holds(s.onePod) && slices.Min(room) >= 0 {
				c.free, at.front = slices.Clone(room), append(at.front, c)
			}
		}
	}
}

// room writes what a new machine has left after its daemons.
func (c *choice) room(into vector) vector {
	copy(into, c.allocatable)
	into.add(c.site.daemons, -1)
	// A daemon that wants a device which the machine lacks stays pending, and keeps no other pod off.
	for d := dimPods + 1; d < len(into); d++ {
		into[d] = max(into[d], 0)
	}
	return into
}

// cheapest returns the site's cheapest choice that holds a size, or nil.
func (at *site) cheapest(size vector) *choice {
	for _, c := range at.front {
		if c.free.holds(size) {
			return c
		}
	}
	return nil
}
