package sizing

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/pool"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// headroomEach is the least time between two plans for headroom, each of which reads the whole cluster.
const headroomEach = 2 * time.Second

// KeepHeadroom buys machines when a Fleet's spare room has been used, until ctx ends.
func (c *Controller) KeepHeadroom(ctx context.Context) {
	view := c.Survey.View
	wake.Loop(ctx, time.Minute, func(ctx context.Context) {
		start := time.Now()
		if err := c.buyHeadroom(ctx, c.Store.State(), start); err != nil && ctx.Err() == nil {
			slog.Warn("headroom was not bought", "error", err)
		}
		wake.Sleep(ctx, max(headroomEach, 10*time.Since(start)))
	}, &c.Store.Changed, &view.PodsChanged, &view.NodesChanged, &c.Survey.Market.Changed)
}

func (c *Controller) buyHeadroom(ctx context.Context, state *store.State, now time.Time) error {
	found := notes{}
	defer c.headroomNotes.Store(&found)
	wanted := slices.ContainsFunc(records.Fleets.All(state), func(f *api.Fleet) bool { return f.Spec.Size.Headroom != nil })
	if !wanted || c.Survey.View.Trouble() != nil || !c.Survey.Market.Loaded(state) {
		return nil
	}
	in := c.Survey.Input(state, now)
	for _, p := range in.Pools {
		in.Pods = append(in.Pods, pool.HeadroomPods(records.Fleets.Get(state, p.Fleet), p.Offers)...)
	}
	plan := purchase.Plan(state, in)
	for _, u := range plan.Unplaced {
		found[api.FleetName(u.Pod.Name)] = "it is short of headroom: " + u.Reason
	}
	if len(plan.Machines) == 0 {
		return nil
	}
	return c.Store.Update(ctx, func(tx *store.Tx) error {
		if records.UsageOf(tx.State).Total != in.Used {
			return errors.New("other machines were bought or removed meanwhile")
		}
		buyer := purchase.NewBuyer(tx, now)
		for _, m := range plan.Machines {
			if _, err := buyer.Buy(purchase.Order{Fleet: m.Fleet, Offer: *m.Offer, Reason: "for the Fleet's headroom"}); err != nil {
				return err
			}
		}
		return nil
	})
}
