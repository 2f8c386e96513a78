// Package scaleup buys machines for the pods that the scheduler cannot place.
package scaleup

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/wake"
)

const (
	// quiet is a little longer than the 50 ms between two pods of one controller, so that they are planned together.
	quiet = 80 * time.Millisecond
	// longestBatch bounds the wait in a steady stream of pods.
	longestBatch = 3 * time.Second
)

// Controller runs on the leader.
type Controller struct {
	Store  *store.Store
	Survey *capacity.Survey

	waiting atomic.Pointer[[]api.Waiting]
}

// Run buys until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	view := c.Survey.View
	wake.Loop(ctx, 5*time.Second, c.pass, &view.PendingChanged, &view.NodesChanged, &c.Store.Changed, &c.Survey.Market.Changed)
}

// Waiting returns the pods for which the last plan could buy nothing.
func (c *Controller) Waiting() []api.Waiting {
	if waiting := c.waiting.Load(); waiting != nil {
		return *waiting
	}
	return []api.Waiting{}
}

func (c *Controller) gather(ctx context.Context) {
	arrivals, stop := wake.Listen(&c.Survey.View.PendingChanged)
	defer stop()
	for end := time.Now().Add(longestBatch); time.Now().Before(end) && wake.Sleep(ctx, quiet); {
		select {
		case <-arrivals:
		default:
			return
		}
	}
}

func (c *Controller) pass(ctx context.Context) {
	view := c.Survey.View
	if len(view.Pending()) == 0 {
		c.waiting.Store(nil)
		return
	}
	c.gather(ctx)
	state, now := c.Store.State(), time.Now()
	if view.Trouble() != nil || !c.Survey.Market.Loaded(state) {
		return
	}
	// Nodes first: a pod that is bound in between is then missed for one pass, instead of being counted twice.
	in := c.Survey.Input(state, now)
	in.Pods = view.Pending()
	plan := planner.Solve(in)
	c.waiting.Store(new(summarise(plan.Unplaced)))
	err := c.Store.Update(ctx, func(tx *store.Tx) error {
		buyer := purchase.NewBuyer(tx, now)
		for _, wanted := range plan.Machines {
			reason := fmt.Sprintf("for %d pending pods, such as %s/%s", len(wanted.Pods), wanted.Pods[0].Namespace, wanted.Pods[0].Name)
			m, err := buyer.Buy(purchase.Order{Fleet: wanted.Fleet, Offer: *wanted.Offer, Reason: reason})
			if err != nil {
				return err
			}
			slog.Info("buying", "machine", m.Name, "type", m.InstanceType, "zone", m.Zone, "hourlyCost", m.HourlyCost, "reason", reason)
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		slog.Warn("the plan was not carried out", "error", err)
	}
}

func summarise(unplaced []planner.Unplaced) []api.Waiting {
	waiting := []api.Waiting{}
	for _, u := range unplaced {
		workload := planner.Workload(u.Pod)
		if i := slices.IndexFunc(waiting, func(w api.Waiting) bool { return w.Workload == workload && w.Reason == u.Reason }); i >= 0 {
			waiting[i].Count++
		} else {
			waiting = append(waiting, api.Waiting{Workload: workload, Count: 1, Reason: u.Reason})
		}
	}
	return waiting
}
