package purchase

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const (
	// spreadPremium is how much dearer than the cheapest a spot offer may be, and still be taken to spread the risk.
	spreadPremium = 1.10
	// reclaimRest is how long an offer is passed over after the cloud took one of its machines back.
	reclaimRest = 10 * time.Minute
)

// Reclaimed returns the offers on which a machine has just had a spot notice.
func Reclaimed(s *store.State, now time.Time) map[api.OfferKey]bool {
	offers := map[api.OfferKey]bool{}
	for _, m := range records.Machines.All(s) {
		if m.Notice != nil && now.Sub(m.Notice.At) < reclaimRest {
			offers[m.OfferKey] = true
		}
	}
	return offers
}

// mix counts the machines that a Fleet is going to keep.
type mix struct {
	spec          *api.FleetSpec
	all, onDemand int
	byOffer       map[api.OfferKey]int
	spotByZone    map[api.Zone]int
}

func mixOf(fleet *api.Fleet, running []*api.Machine, replaced []api.MachineName) *mix {
	x := &mix{spec: &fleet.Spec, byOffer: map[api.OfferKey]int{}, spotByZone: map[api.Zone]int{}}
	for _, m := range running {
		if m.Fleet == fleet.Metadata.Name && !m.Outgoing() && m.Notice == nil && !slices.Contains(replaced, m.Name) {
			x.add(&m.Offer)
		}
	}
	return x
}

func (x *mix) add(o *api.Offer) {
	x.all++
	x.byOffer[o.OfferKey]++
	if o.CapacityType == api.Spot {
		x.spotByZone[o.Zone]++
	} else {
		x.onDemand++
	}
}

// wantsOnDemand reports whether the next machine is due to be on-demand.
func (x *mix) wantsOnDemand() bool { return x.onDemand < x.spec.Spot.OnDemandOf(x.all+1) }

// preferences lists the capacity types that the next machine may have, best first.
func (x *mix) preferences() []api.CapacityType {
	switch {
	case !x.spec.Allows(api.Spot):
		return []api.CapacityType{api.OnDemand}
	case x.wantsOnDemand():
		return []api.CapacityType{api.OnDemand, api.Spot}
	case x.spec.Spot.FallsBack():
		return []api.CapacityType{api.Spot, api.OnDemand}
	}
	return []api.CapacityType{api.Spot}
}

// rank sorts offers of one capacity type, best first: by price, except that among the spot offers that cost little more
// than the cheapest, the one with the fewest machines comes first.
func (x *mix) rank(offers []*api.Offer) []*api.Offer {
	slices.SortStableFunc(offers, func(a, b *api.Offer) int { return cmp.Compare(a.HourlyCost, b.HourlyCost) })
	near := 0
	for near < len(offers) && offers[near].CapacityType == api.Spot && offers[near].HourlyCost <= offers[0].HourlyCost.Times(spreadPremium) {
		near++
	}
	slices.SortStableFunc(offers[:near], func(a, b *api.Offer) int {
		return cmp.Or(cmp.Compare(x.byOffer[a.OfferKey], x.byOffer[b.OfferKey]), cmp.Compare(x.spotByZone[a.Zone], x.spotByZone[b.Zone]))
	})
	return offers
}

// accepts reports whether a pod's required node labels allow a capacity type.
func accepts(pod *corev1.Pod, t api.CapacityType) bool {
	if wanted, named := pod.Spec.NodeSelector[api.LabelCapacityType]; named && wanted != string(t) {
		return false
	}
	required := nodeAffinity(pod).RequiredDuringSchedulingIgnoredDuringExecution
	return required == nil || slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool { return allows(term, t) })
}

func allows(term corev1.NodeSelectorTerm, t api.CapacityType) bool {
	return !slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
		listed := slices.Contains(r.Values, string(t))
		return r.Key == api.LabelCapacityType && (r.Operator == corev1.NodeSelectorOpIn && !listed || r.Operator == corev1.NodeSelectorOpNotIn && listed)
	})
}

func insistsOnDemand(pod *corev1.Pod) bool { return !accepts(pod, api.Spot) }

// wishesOnDemand reports whether a pod requires or prefers on-demand.
func wishesOnDemand(pod *corev1.Pod) bool {
	return insistsOnDemand(pod) || slices.ContainsFunc(nodeAffinity(pod).PreferredDuringSchedulingIgnoredDuringExecution,
		func(p corev1.PreferredSchedulingTerm) bool {
			return allows(p.Preference, api.OnDemand) && !allows(p.Preference, api.Spot)
		})
}

func nodeAffinity(pod *corev1.Pod) corev1.NodeAffinity {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		return *a.NodeAffinity
	}
	return corev1.NodeAffinity{}
}
