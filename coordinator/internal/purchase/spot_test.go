package purchase

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// shop sells one type in zones a, b and c. Spot costs 5% more in b than in a, and twice as much in c.
type shop struct {
	*testing.T
	store  *store.Store
	offers []api.Offer
}

func inShop(t *testing.T, test func(*shop)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		st, err := store.OpenInMemory()
		if err != nil || st.CatchUp(t.Context()) != nil {
			t.Fatal(err)
		}
		defer func() {
			_ = st.Close()
			time.Sleep(time.Minute)
		}()
		s := &shop{T: t, store: st}
		for i, price := range []float64{0.030, 0.0315, 0.060} {
			o := api.Offer{Provider: api.AWS, Region: "r", Zone: api.Zone("abc"[i : i+1]), InstanceType: "m", Arch: api.AMD64, CPU: 2, Memory: 8192}
			o.CapacityType, o.HourlyCost = api.Spot, api.MoneyFromFloat(price)
			s.offers = append(s.offers, o)
			o.CapacityType, o.HourlyCost = api.OnDemand, api.MoneyFromFloat(0.1+0.001*float64(i))
			s.offers = append(s.offers, o)
		}
		s.update(func(tx *store.Tx) {
			records.PutCluster(tx, &records.Cluster{Network: api.Network{Overlay: netip.MustParsePrefix("10.208.0.0/16")}})
		})
		test(s)
	})
}

func (s *shop) update(edit func(*store.Tx)) {
	s.Helper()
	if err := s.store.Update(s.Context(), func(tx *store.Tx) error { edit(tx); return nil }); err != nil {
		s.Fatal(err)
	}
}

func newFleet(name api.FleetName, policy api.SpotPolicy, types ...api.CapacityType) *api.Fleet {
	f := &api.Fleet{APIVersion: api.Version, Kind: api.KindFleet, Metadata: api.FleetMeta{Name: name}}
	f.Spec.Selection = api.Selection{Account: "aws", Regions: []api.Region{"r"}, CapacityTypes: types, Spot: policy}
	f.Default()
	return f
}

func (s *shop) fleet(name api.FleetName, policy api.SpotPolicy, types ...api.CapacityType) {
	s.update(func(tx *store.Tx) { records.Fleets.Put(tx, name, newFleet(name, policy, types...)) })
}

func (s *shop) sellOutSpot() {
	for i, o := range s.offers {
		s.offers[i].SoldOut = o.CapacityType == api.Spot
	}
}

func (s *shop) pools() (pools []planner.Pool) {
	for _, f := range records.Fleets.All(s.store.State()) {
		pools = append(pools, planner.Pool{Fleet: f.Metadata.Name, Offers: f.Spec.Select(s.offers), Limits: f.Spec.Limits})
	}
	return pools
}

// word is "s" or "d" for the capacity type, or "+" for a supplement, and the zone.
func word(m *api.Machine) string {
	if m.Supplement {
		return "+" + string(m.Zone)
	}
	return map[api.CapacityType]string{api.Spot: "s", api.OnDemand: "d"}[m.CapacityType] + string(m.Zone)
}

// forPods buys for pods that each need a machine, and returns a word for each machine, or else the last pod's reason.
func (s *shop) forPods(count int, edits ...func(*corev1.Pod)) string {
	in := planner.Input{Pools: s.pools()}
	for i := range count {
		pod := &corev1.Pod{Name: fmt.Sprint("pod-", i)}
		pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1500m")}}}}
		for _, edit := range edits {
			edit(pod)
		}
		in.Pods = append(in.Pods, pod)
	}
	plan := Plan(s.store.State(), in)
	var words []string
	s.update(func(tx *store.Tx) {
		buyer := NewBuyer(tx, time.Now())
		for _, wanted := range plan.Machines {
			m, err := buyer.Buy(Order{Fleet: wanted.Fleet, Offer: *wanted.Offer, Pods: wanted.Pods})
			if err != nil || !slices.Contains(in.Pods, wanted.Pods[0]) {
				s.Errorf("the plan cannot be bought, or is for other pods: %v", err)
				return
			}
			words = append(words, word(m))
		}
	})
	for _, u := range plan.Unplaced {
		return u.Reason
	}
	return strings.Join(words, " ")
}

// byCount buys as a Fleet with a count does.
func (s *shop) byCount(count int, _ ...func(*corev1.Pod)) string {
	var words []string
	s.update(func(tx *store.Tx) {
		buyer := NewBuyer(tx, time.Now())
		for range count {
			offer, err := buyer.Choose(s.pools()[0])
			if err != nil {
				words = []string{err.Error()}
				return
			}
			m, _ := buyer.Buy(Order{Fleet: "pool", Offer: offer})
			words = append(words, word(m))
		}
	})
	return strings.Join(words, " ")
}

func (s *shop) want(got, want string) {
	s.Helper()
	if got != want && (len(want) < 20 || !strings.Contains(got, want)) {
		s.Errorf("got %q, want %q", got, want)
	}
}

var both = []api.CapacityType{api.Spot, api.OnDemand}

func TestThePolicyIsTheSameForEveryKindOfScaleOut(t *testing.T) {
	const off = "spec.spot.fallback is off"
	for _, tc := range []struct {
		name    string
		types   []api.CapacityType
		policy  api.SpotPolicy
		soldOut bool
		want    string
	}{
		{"by default there is no spot", nil, api.SpotPolicy{}, false, "da da da da"},
		{"spot spreads over the offers that cost little more", both, api.SpotPolicy{}, false, "sa sb sa sb"},
		{"fallback buys supplements", both, api.SpotPolicy{}, true, "+a +a +a +a"},
		{"also for a Fleet that lists spot alone", both[:1], api.SpotPolicy{}, true, "+a +a +a +a"},
		{"without fallback there is a reason", both, api.SpotPolicy{Fallback: new(false)}, true, off},
		{"the baseline is filled first", both, api.SpotPolicy{OnDemandBase: 2}, false, "da da sa sb"},
		{"the percentage is rounded up", both[:1], api.SpotPolicy{OnDemandPercent: 30}, false, "da sa sb da"},
		{"the baseline counts towards the percentage", both, api.SpotPolicy{OnDemandBase: 2, OnDemandPercent: 50}, false, "da da sa sb"},
		{"fallback passes the percentage", both, api.SpotPolicy{OnDemandPercent: 25}, true, "da +a +a +a"},
		{"without fallback the mix is not passed", both, api.SpotPolicy{OnDemandBase: 1, Fallback: new(false)}, true, off},
	} {
		for way, buy := range map[string]func(*shop, int, ...func(*corev1.Pod)) string{"for pods": (*shop).forPods, "by count": (*shop).byCount} {
			t.Run(tc.name+" "+way, func(t *testing.T) {
				inShop(t, func(s *shop) {
					if s.fleet("pool", tc.policy, tc.types...); tc.soldOut {
						s.sellOutSpot()
					}
					s.want(buy(s, 4), tc.want)
				})
			})
		}
	}
}

func selecting(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{key: value} }
}

func TestAPodsWishOutranksTheMixAndTheSpread(t *testing.T) {
	inShop(t, func(s *shop) {
		s.fleet("pool", api.SpotPolicy{OnDemandPercent: 100}, both...)
		s.want(s.forPods(1, selecting(api.LabelCapacityType, "spot")), "sa")
		s.want(s.forPods(1, selecting(corev1.LabelTopologyZone, "c")), "dc")
		s.fleet("pool", api.SpotPolicy{Fallback: new(false)}, both...)
		s.want(s.forPods(1, selecting(api.LabelCapacityType, "on-demand")), "da")
		s.want(s.forPods(2, selecting(corev1.LabelTopologyZone, "a")), "sa sa")
	})
}

func TestAFallbackIsNotForPodsThatInsistOnOnDemand(t *testing.T) {
	inShop(t, func(s *shop) {
		s.fleet("a-spot", api.SpotPolicy{}, api.Spot)
		s.want(s.forPods(1, selecting(api.LabelCapacityType, "on-demand")), "not in spec.capacityTypes of Fleet a-spot")
		s.fleet("b-steady", api.SpotPolicy{})
		s.want(s.forPods(1, selecting(api.LabelCapacityType, "on-demand")), "da")
		if m := records.Living(s.store.State())[0]; m.Fleet != "b-steady" {
			s.Errorf("the machine is in Fleet %s", m.Fleet)
		}
	})
}

func TestAMachineUnderNoticeIsNotCountedAndItsOfferRests(t *testing.T) {
	inShop(t, func(s *shop) {
		s.fleet("pool", api.SpotPolicy{OnDemandPercent: 50}, both...)
		s.want(s.byCount(2), "da sa")
		spot := slices.DeleteFunc(records.Living(s.store.State()), func(m *api.Machine) bool { return m.CapacityType != api.Spot })[0]
		s.update(func(tx *store.Tx) {
			records.EditMachine(tx, spot, func(m *api.Machine) { m.Notice = &api.Notice{At: time.Now()} })
		})
		if got := s.byCount(1); got[0] != 's' {
			s.Errorf("its replacement is %s, want spot", got)
		}
		if now := time.Now(); !Reclaimed(s.store.State(), now)[spot.OfferKey] || len(Reclaimed(s.store.State(), now.Add(reclaimRest))) > 0 {
			s.Error("want the offer rested, for a while")
		}
	})
}

func TestBareMetalIsOnlyForFixedFleets(t *testing.T) {
	metal := []api.Offer{{Region: "r", CapacityType: api.OnDemand, BareMetal: true}}
	f := newFleet("pool", api.SpotPolicy{})
	autoscaled := f.Spec.Select(metal)
	if f.Spec.Size.Count = new(1); len(autoscaled) != 0 || len(f.Spec.Select(metal)) != 1 {
		t.Errorf("an autoscaled Fleet gets %d offers and a fixed one %d", len(autoscaled), len(f.Spec.Select(metal)))
	}
}

func TestBadSpotPoliciesAreRefused(t *testing.T) {
	for want, fleet := range map[string]*api.Fleet{
		"spec.capacityTypes[0]":     newFleet("pool", api.SpotPolicy{}, "preemptible"),
		"spec.spot.onDemandPercent": newFleet("pool", api.SpotPolicy{OnDemandPercent: 101}, api.Spot),
		"spec.spot.onDemandBase":    newFleet("pool", api.SpotPolicy{OnDemandBase: 1}, api.Spot),
		"spec.spot: has no effect":  newFleet("pool", api.SpotPolicy{Fallback: new(false)}),
	} {
		if err := fleet.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
