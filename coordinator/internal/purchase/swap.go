package purchase

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// mostTries bounds how many other offers are tried for one machine.
const mostTries = 6

// swap looks for another offer that holds all the pods of one planned machine.
type swap struct {
	planned planner.Machine
	// alone is the machine's pods with nothing else to place, and the limits as the rest of the plan leaves them.
	alone planner.Input
	pool  planner.Pool
	// tied is set when other pods' places depend on the machine's zone, and picky when more than its zone matters.
	tied, picky bool
}

func newSwap(in planner.Input, planned planner.Machine, others []planner.Machine) *swap {
	s := &swap{planned: planned, alone: in}
	s.pool = in.Pools[slices.IndexFunc(in.Pools, func(p planner.Pool) bool { return p.Fleet == planned.Fleet })]
	for _, other := range others {
		if s.alone.Used = s.alone.Used.With(other.Offer); other.Fleet == planned.Fleet {
			s.pool.Used = s.pool.Used.With(other.Offer)
		}
	}
	s.alone.Nodes, s.alone.Pods = nil, nil
	for _, pod := range planned.Pods {
		for _, key := range topologyKeys(pod) {
			s.tied = s.tied || key != corev1.LabelHostname
			s.picky = s.picky || key != corev1.LabelHostname && key != corev1.LabelTopologyZone && key != corev1.LabelTopologyRegion
		}
		affinity := nodeAffinity(pod)
		s.picky = s.picky || len(affinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
		// The rules about other pods were met by the plan, and stay met while the machine keeps its pods and its zone.
		free := *pod
		free.Spec.TopologySpreadConstraints, free.Spec.Affinity = nil, &corev1.Affinity{NodeAffinity: &affinity}
		s.alone.Pods = append(s.alone.Pods, &free)
	}
	return s
}

func topologyKeys(pod *corev1.Pod) (keys []string) {
	for _, c := range pod.Spec.TopologySpreadConstraints {
		keys = append(keys, c.TopologyKey)
	}
	var terms []corev1.PodAffinityTerm
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		terms = append(terms, a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		terms = append(terms, a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	for _, term := range terms {
		keys = append(keys, term.TopologyKey)
	}
	return keys
}

// best returns the offer that the policy gives the machine, or nil if it may not be bought at all.
func (s *swap) best(x *mix) *api.Offer {
	planned := s.planned.Offer
	if planned.CapacityType == api.OnDemand {
		allowed := slices.Contains(x.preferences(), api.OnDemand) || x.spec.Allows(api.OnDemand) && slices.ContainsFunc(s.planned.Pods, insistsOnDemand)
		if allowed {
			return planned
		}
		return s.first(x, api.Spot)
	}
	if x.wantsOnDemand() {
		if o := s.first(x, api.OnDemand); o != nil {
			return o
		}
	}
	if s.picky {
		return planned
	}
	if o := s.first(x, api.Spot); o != nil && o.HourlyCost <= planned.HourlyCost.Times(spreadPremium) {
		return o
	}
	return planned
}

// first returns the best offer of a capacity type that holds the pods, or nil.
func (s *swap) first(x *mix, t api.CapacityType) *api.Offer {
	planned := s.planned.Offer
	var alike []*api.Offer
	for i := range s.pool.Offers {
		o := &s.pool.Offers[i]
		switch {
		case o.CapacityType != t || o.SoldOut || o.Arch != planned.Arch || o.CPU < planned.CPU || o.Memory < planned.Memory || o.GPUs < planned.GPUs:
		case (s.tied || s.picky) && o.Zone != planned.Zone, s.picky && o.InstanceType != planned.InstanceType:
		default:
			alike = append(alike, o)
		}
	}
	for _, o := range x.rank(alike)[:min(len(alike), mostTries)] {
		if o.OfferKey == planned.OfferKey || s.holds(o) {
			return o
		}
	}
	// Pods that select a type or a zone can rule out every cheaper offer, but not the planned one's twin.
	for _, o := range alike {
		if o.InstanceType == planned.InstanceType && o.Zone == planned.Zone && s.holds(o) {
			return o
		}
	}
	return nil
}

func (s *swap) holds(o *api.Offer) bool {
	in, pool := s.alone, s.pool
	pool.Offers = []api.Offer{*o}
	in.Pools = []planner.Pool{pool}
	plan := planner.Solve(in)
	return len(plan.Machines) == 1 && len(plan.Unplaced) == 0
}
