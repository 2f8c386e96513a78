package scaledown

import (
	"context"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/repack"
)

// campaignPatience is the longest that a campaign may stand still, with its new machines half empty and its Fleet waiting.
const campaignPatience = 5 * time.Minute

type campaign struct {
	*repack.Campaign
	// fleet is the record as it was when the plan was made.
	fleet *api.Fleet
	// moving is when it was last seen to get on.
	moving time.Time
}

// reserved reports whether a campaign counts on a node's room.
func (c *Controller) reserved(name api.MachineName) bool {
	for _, under := range c.campaigns {
		if under.Fills(name) {
			return true
		}
	}
	return false
}

// underway reports whether the pods of a campaign's last step have yet to arrive.
func (c *Controller) underway(under *campaign) bool {
	return slices.ContainsFunc(c.flights, func(f *flight) bool { return f.campaign == under.Campaign && (f.endedAt.IsZero() || c.pending(f)) })
}

func (c *Controller) followCampaigns(state *store.State, now time.Time) {
	for name, under := range c.campaigns {
		if c.lookBy(now); c.underway(under) {
			under.moving = now
		}
		under.Left = slices.DeleteFunc(under.Left, func(name api.MachineName) bool {
			m := records.Machines.Get(state, name)
			return m == nil || m.Phase != api.Ready
		})
		if len(under.Left) == 0 || now.Sub(under.moving) > min(under.fleet.Spec.ScaleDown.After.Std(), campaignPatience) || records.Fleets.Get(state, name) != under.fleet {
			c.endCampaign(name)
		}
	}
}

// endCampaign leaves what it has not done to the usual search.
func (c *Controller) endCampaign(fleet api.FleetName) {
	for _, w := range c.watched {
		if slices.Contains(c.campaigns[fleet].Left, w.machine.Name) {
			w.examined = look{}
		}
	}
	delete(c.campaigns, fleet)
}

// carryOn starts a campaign's next step.
func (c *Controller) carryOn(ctx context.Context, under *campaign, watches []*watch, floor floor, allowed int, now time.Time) error {
	state, f := c.store.State(), under.fleet
	due := slices.DeleteFunc(slices.Clone(watches), func(w *watch) bool {
		return !slices.Contains(under.Left, w.machine.Name) || !w.timing(now).at.Equal(now) || !c.free(state, w) || c.guard.WhyNotDelete(w.machine.Name) != ""
	})
	if len(due) == 0 || c.underway(under) {
		return nil
	}
	step := under.Next(c.input(state, f, due, floor, allowed, now))
	// A step that starts brings it back.
	if c.endCampaign(f.Metadata.Name); step == nil {
		return nil
	}
	return c.start(ctx, f, step, now)
}
