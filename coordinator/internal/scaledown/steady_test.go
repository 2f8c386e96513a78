package scaledown_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/api"
)

// wobbly moves each price by up to 2% whenever prices are read.
type wobbly struct {
	cloud.Driver
	reads *atomic.Uint64
}

func (w wobbly) Offers(ctx context.Context, region api.Region, needs cloud.Needs) ([]api.Offer, error) {
	offers, err := w.Driver.Offers(ctx, region, needs)
	offers, random := slices.Clone(offers), rand.New(rand.NewPCG(1, w.reads.Add(1))) //nolint:gosec // a seed must give the same case again
	for i := range offers {
		offers[i].HourlyCost = offers[i].HourlyCost.Times(0.98 + 0.04*random.Float64())
	}
	return offers, err
}

func TestPodsAreNotMovedOntoAMachineThatOnlyYoungPodsKeep(t *testing.T) {
	for jobEnds, evictions := range map[bool]int{true: 0, false: 1} {
		rig.Run(t, func(r *rig.Rig) {
			grow(r, 2, "cx33")
			r.Deploy("web", 1, "1700m")
			r.Pass(5 * time.Minute)
			r.Deploy("job", 1, "1700m")
			r.AwaitRunning(2)
			r.ApplyFleet(only("cx33"), rig.QuickScaleDown, func(s *api.FleetSpec) { s.ScaleDown.Threshold = new(30) })
			if r.Pass(150 * time.Second); len(r.Cluster.Evictions()) > 0 {
				r.Fatalf("a pod was moved while the job was young:\n%s", r.Summary())
			}
			if jobEnds {
				r.Scale("job", 0)
			}
			if r.AwaitSize(1); len(r.Cluster.Evictions()) != evictions {
				r.Errorf("evicted %v, want %d", r.Cluster.Evictions(), evictions)
			}
		})
	}
}

func TestPodsStayMovedUntilOneOfThemLeaves(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 1, "cx53")
		r.Deploy("web", 2, "500m")
		r.AwaitRunning(2)
		r.ApplyFleet(rig.QuickScaleDown)
		moved := func() bool {
			r.Pass(5 * time.Minute)
			return strings.Contains(why(r, r.Machines()[0]).Reason, "have been moved here")
		}
		if !moved() {
			r.Fatalf("the pods were not moved:\n%s", r.Summary())
		}
		r.Deploy("visitor", 1, "100m")
		r.Pass(10 * time.Second)
		if r.Scale("visitor", 0); !moved() {
			r.Error("a pod that came and went has freed the others to be moved again")
		}
		if r.Scale("web", 1); moved() {
			r.Error("the move still counts after one of its pods has left")
		}
	})
}

// S1.
func TestSteadyLoadSettlesWhilePricesWobble(t *testing.T) {
	var reads atomic.Uint64
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 5, "cx53")
		r.Deploy("large", 6, "1700m")
		r.Deploy("medium", 9, "600m")
		r.Deploy("small", 15, "150m")
		r.AwaitRunning(30)
		before := r.Status().HourlyCost
		r.ApplyFleet(rig.QuickScaleDown, func(s *api.FleetSpec) { s.Regions = []api.Region{"hel1", "fsn1"} })
		r.Pass(30 * time.Minute)
		evictions, made, revision, readsBefore := len(r.Cluster.Evictions()), r.Cloud.Stats().Created, r.Store.State().Revision(), reads.Load()
		if after := r.Status().HourlyCost; after > before/2 {
			r.Fatalf("the first tidy-up took the bill from %s to %s:\n%s", before, after, r.Summary())
		}
		if r.Pass(3 * time.Hour); r.Store.State().Revision() != revision {
			r.Errorf("an idle coordinator made %d writes", r.Store.State().Revision()-revision)
		}
		r.Pass(21 * time.Hour)
		if reads.Load()-readsBefore < 24 {
			r.Fatalf("prices changed only %d times", reads.Load()-readsBefore)
		}
		if len(r.Cluster.Evictions()) != evictions || r.Cloud.Stats().Created != made || r.Running() != 30 {
			r.Errorf("a day of steady load brought %d evictions and %d servers:\n%s", len(r.Cluster.Evictions())-evictions, r.Cloud.Stats().Created-made, r.Summary())
		}
	}, func(r *rig.Rig) {
		r.WrapDriver(func(driver cloud.Driver) cloud.Driver { return wobbly{driver, &reads} })
	})
}
