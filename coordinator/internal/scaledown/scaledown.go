// Package scaledown removes machines that hold no pods.
package scaledown

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/wake"
)

// margin is how long before the end of a paid period an idle machine starts to go.
const margin = 5 * time.Minute

// Controller runs on the leader.
type Controller struct {
	Store  *store.Store
	Survey *capacity.Survey
}

// Due reports whether a machine that has been idle since a given time should go now.
func Due(m *api.Machine, policy api.ScaleDown, idleSince, now time.Time) bool {
	if now.Sub(idleSince) < policy.After.Std() || now.Sub(m.Reached(api.Ready)) < policy.MinAge.Std() {
		return false
	}
	period := m.BilledPer.Std()
	return !*policy.UsePaidTime || period <= margin || now.Sub(m.Server.CreatedAt)%period >= period-margin
}

// Run removes idle machines until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	// A new leader starts the clocks afresh, which can only keep a machine longer.
	var idleSince map[api.MachineID]time.Time
	wake.Loop(ctx, time.Second, func(ctx context.Context) {
		state, now, before := c.Store.State(), time.Now(), idleSince
		idleSince = map[api.MachineID]time.Time{}
		if c.Survey.View.Trouble() != nil {
			return
		}
		var due []*api.Machine
		for _, m := range records.Living(state) {
			fleet := records.Fleets.Get(state, m.Fleet)
			if fleet == nil || !c.idle(m) {
				continue
			}
			if idleSince[m.ID] = now; !before[m.ID].IsZero() {
				idleSince[m.ID] = before[m.ID]
			}
			if Due(m, fleet.Spec.ScaleDown, idleSince[m.ID], now) {
				due = append(due, m)
			}
		}
		err := c.Store.Update(ctx, func(tx *store.Tx) error {
			for _, m := range due {
				records.EditMachine(tx, m, func(m *api.Machine) { lifecycle.Remove(m, api.Removal{Reason: "idle", Voluntary: true}, now) })
			}
			return nil
		})
		if err != nil && ctx.Err() == nil {
			slog.Error("cannot record a scale-down", "error", err)
		}
	})
}

func (c *Controller) idle(m *api.Machine) bool {
	node := c.Survey.View.NodeOf(m)
	return m.Phase == api.Ready && node != nil && !kube.HasTaint(node, api.StartupTaint) &&
		node.Annotations[api.AnnotationDoNotDisrupt] != "true" && !slices.ContainsFunc(c.Survey.View.PodsOn(m.Name), drain.Movable)
}
