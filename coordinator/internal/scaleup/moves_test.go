package scaleup_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// replace swaps the only machine for one small machine for each group of pods.
func replace(r *rig.Rig, groups ...[]*corev1.Pod) {
	r.Helper()
	state, now := r.Store.State(), time.Now()
	pool, _ := r.App().Survey.Pool(state, records.Fleets.Get(state, rig.FleetName), now)
	small := pool.Offers[slices.IndexFunc(pool.Offers, func(o api.Offer) bool { return o.InstanceType == "cx23" })]
	swap := lifecycle.Swap{Old: r.Machines(), Cause: api.ForConsolidation, Voluntary: true}
	for range groups {
		swap.New = append(swap.New, purchase.Order{Fleet: rig.FleetName, Offer: small})
	}
	r.Must(r.Store.Update(r.Context(), func(tx *store.Tx) error {
		bought, err := lifecycle.Replace(tx, swap, now)
		for i, m := range bought {
			capacity.Promise(tx, m, groups[i])
		}
		return err
	}))
}

func awaitMoved(r *rig.Rig, running int) {
	r.Helper()
	r.Until(5*time.Minute, "the old machine to go", func() bool { return len(r.Machines(api.Deleted)) == 1 })
	r.AwaitRunning(running)
	awaitOpen(r)
	r.Until(time.Minute, "the promises to end", func() bool { return !capacity.Outstanding(r.Store.State()) })
}

func TestAReplacementsRoomIsKeptForThePodsThatItIsFor(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall)
		r.Deploy("old", 1, "1500m")
		r.AwaitRunning(1)
		replace(r, pods(r))
		r.Deploy("new", 1, "1500m")
		r.Pass(time.Second)
		wantBought(r, "cx23", "cx23", "cx23")
		awaitMoved(r, 2)
		wantBought(r, "cx23", "cx23", "cx23")
	})
}

func TestPodsThatAreSplitOverReplacementsAreBoundAsPlanned(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(func(s *api.FleetSpec) { s.InstanceTypes = []api.InstanceType{"cx23", "cx33"} })
		r.Deploy("a-small", 2, "900m")
		r.Deploy("b-large", 1, "1800m")
		r.AwaitRunning(3)
		wantBought(r, "cx33")
		replace(r, pods(r)[:2], pods(r)[2:])
		awaitMoved(r, 3)
		wantBought(r, "cx23", "cx23", "cx33")
	})
}
