package scaledown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/repack"
)

var errOvertaken = errors.New("the Fleet or its disruption budget changed during the search")

// start commits a step.
func (c *Controller) start(ctx context.Context, f *api.Fleet, step *repack.Step, now time.Time) error {
	swap := lifecycle.Swap{Cause: api.ForConsolidation, Voluntary: true}
	var names []api.MachineName
	pods := 0
	for _, old := range step.Old {
		swap.Old, names = append(swap.Old, records.Machines.Get(c.store.State(), old.Name)), append(names, old.Name)
		pods += old.Load.Pods
	}
	saving := fmt.Sprintf("saves %.4f %s an hour", step.Saving.Float(), records.SettingsOf(c.store.State()).Currency)
	switch {
	case step.Campaign != nil:
		swap.Reason = fmt.Sprintf("consolidation: replacing %d by %d %s", step.Campaign.Old, step.Campaign.New, saving)
	case len(step.New) > 0:
		swap.Reason = fmt.Sprintf("consolidation: replacing %d by %d %s", len(step.Old), len(step.New), saving)
	case pods > 0:
		swap.Reason = "its pods fit on other machines, which " + saving
	default:
		swap.Reason = "idle"
	}
	for _, wanted := range step.New {
		swap.New = append(swap.New, purchase.Order{Fleet: wanted.Fleet, Offer: *wanted.Offer, Reason: swap.Reason, Pods: wanted.Pods, Replaces: names})
	}
	var successors []api.MachineName
	err := c.store.Update(ctx, func(tx *store.Tx) error {
		allowed, _ := disruption.Allowed(tx.State, f, now)
		if records.Fleets.Get(tx.State, f.Metadata.Name) != f || allowed < len(swap.Old) || slices.Contains(swap.Old, nil) {
			return errOvertaken
		}
		if why := cmp.Or(exempt(tx.State, f, now), floorOf(tx.State, f).veto(step)); why != "" {
			return errors.New(why)
		}
		bought, err := lifecycle.Replace(tx, swap, now)
		for i, m := range bought {
			capacity.Promise(tx, m, step.New[i].Pods)
			successors = append(successors, m.Name)
		}
		for name, pods := range step.Onto {
			if m := records.Machines.Get(tx.State, name); m != nil {
				capacity.Promise(tx, m, pods, c.view.PodsOn(name)...)
			}
		}
		return err
	})
	if err != nil {
		for _, m := range swap.Old {
			if m != nil && c.watched[m.ID] != nil {
				c.keep(c.watched[m.ID], "its removal could not be started: "+err.Error(), false, now)
			}
		}
		return err
	}
	slog.Info("scaling down", "machines", names, "pods", pods, "reason", swap.Reason)
	if step.Campaign != nil {
		// Its new machines have room to spare, so they are fenced like the others that take pods.
		for i, name := range successors {
			step.Onto[name] = step.New[i].Pods
		}
		step.Campaign.Took(step, successors)
		c.campaigns[f.Metadata.Name] = &campaign{step.Campaign, f, now}
	}
	if pods > 0 {
		c.takeOff(swap.Old, step, now)
	}
	return nil
}
