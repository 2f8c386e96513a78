package scaledown

import (
	"fmt"

	"drover.dev/drover/coordinator/internal/pool"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/repack"
)

// floor is what a Fleet must keep.
type floor struct {
	fleet         *api.Fleet
	bounds        pool.Bounds
	all, onDemand int
}

func floorOf(state *store.State, f *api.Fleet) floor {
	fl := floor{fleet: f, bounds: pool.BoundsOf(state, f)}
	for _, m := range pool.Members(state, f.Metadata.Name) {
		if m.Phase.Running() {
			fl.count(&m.Offer, 1)
		}
	}
	return fl
}

func (f *floor) count(o *api.Offer, n int) {
	if f.all += n; o.CapacityType == api.OnDemand {
		f.onDemand += n
	}
}

func (f floor) spare() int { return f.all - f.bounds.Min }

// veto says why the Fleet cannot take a step, or returns "".
func (f floor) veto(step *repack.Step) string {
	after := f
	for _, m := range step.Old {
		after.count(m.Offer, -1)
	}
	for _, wanted := range step.New {
		if wanted.Fleet == f.fleet.Metadata.Name {
			after.count(wanted.Offer, 1)
		}
	}
	switch {
	case after.all < min(f.bounds.Min, f.all):
		return fmt.Sprintf("its Fleet keeps a minimum of %d", f.bounds.Min)
	case after.all > max(f.bounds.Max, f.all):
		return fmt.Sprintf("cheaper machines would be more than its Fleet's maximum of %d", f.bounds.Max)
	case after.onDemand < min(f.fleet.Spec.Spot.OnDemandOf(after.all), f.onDemand):
		return "it is part of the on-demand share that spec.spot asks for"
	}
	return ""
}
