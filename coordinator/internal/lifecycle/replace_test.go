package lifecycle_test

import (
	"slices"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

// swap exchanges machines for as many of their own kind.
func swap(r *rig.Rig, old []*api.Machine) error {
	s := lifecycle.Swap{Old: old, Cause: api.ForConsolidation, Reason: "cheaper", Voluntary: true}
	for _, m := range old {
		s.New = append(s.New, purchase.Order{Fleet: m.Fleet, Offer: m.Offer})
	}
	return r.Store.Update(r.Context(), func(tx *store.Tx) error {
		_, err := lifecycle.Replace(tx, s, time.Now())
		return err
	})
}

func allSettled(r *rig.Rig, machines int) bool {
	return len(r.Machines()) == machines && !slices.ContainsFunc(r.Machines(), func(m *api.Machine) bool { return !m.Settled() })
}

func TestASwapSurvivesACrashAtAnyStep(t *testing.T) {
	crashAtEachStep(t, 10, func(r *rig.Rig) func(func(string, func() bool)) {
		old := r.Busy(2)
		return func(await func(string, func() bool)) {
			r.Must(swap(r, old))
			await("the swap", func() bool {
				if len(r.Cluster.Evictions()) > 0 && slices.ContainsFunc(r.Machines(), func(m *api.Machine) bool { return m.Phase.Starting() }) {
					r.Fatalf("a pod was evicted while a new machine was starting:\n%s", r.Summary())
				}
				return len(r.Machines(api.Deleted)) == 2 && allSettled(r, 2) && r.Running() == 2
			})
			if r.Cloud.Stats().Created != 4 || len(r.Cloud.Servers()) != 2 || len(r.Cluster.Evictions()) != 2 {
				r.Errorf("want two new servers and each pod evicted once, got %v:\n%s", r.Cluster.Evictions(), r.Summary())
			}
		}
	})
}

func TestASwapIsCalledOffWhenANewMachineFails(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		old := r.Busy(2)
		r.Cloud.Inject(func(f *emulator.Faults) { f.Quota = 3 })
		r.Must(swap(r, old))
		if swap(r, old) == nil {
			r.Error("the same machines were swapped twice")
		}
		r.Until(5*time.Minute, "only the old machines to be left", func() bool { return allSettled(r, 2) })
		for _, m := range old {
			if got := r.Describe(m.Name); got.Phase != api.Ready || got.CalledOff == nil || got.Live.Pods != 1 || len(r.Cloud.Servers()) != 2 {
				r.Errorf("want the old machines untouched:\n%s", r.Summary())
			}
		}
	})
}
