package upgrade

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const rollouts store.Table[string, rollout] = "agentUpgrades"

// only is the key of the one rollout.
const only = "only"

// settling lets the agents find a new leader before any is taken for offline.
const settling = 15 * time.Second

// Controller runs the upgrade.
type Controller struct {
	Store    *store.Store
	Presence *presence.Board
	// Version is that of the agent's packages which this coordinator serves.
	Version string
}

// Wanted returns the version that a machine's agent should install now, or "".
func Wanted(s *store.State, m *api.Machine) string {
	if r := rollouts.Get(s, only); r != nil && !r.Turns[m.Name].IsZero() && older(m.Enrolment.AgentVersion, r.Version) {
		return r.Version
	}
	return ""
}

// Revision changes whenever Wanted may have.
func Revision(s *store.State) store.Revision { return rollouts.Revision(s, only) }

func (c *Controller) agents(s *store.State, now time.Time) (agents []agent) {
	for _, m := range records.Living(s) {
		if m.Phase != api.Ready {
			continue
		}
		seen := c.Presence.Of(m.ID, now)
		agents = append(agents, agent{
			name: m.Name, version: m.Enrolment.AgentVersion, connected: seen.Connected,
			working:   seen.Connected && seen.Bootstrapped && seen.Error == "",
			complaint: cmp.Or(seen.Error, "see `journalctl -u drover-agent` there"),
		})
	}
	return agents
}

func (c *Controller) step(tx *store.Tx, r rollout) {
	now := time.Now()
	if r.Version != c.Version && r.Halted == "" {
		r.Turns, r.Halted = nil, "the coordinator now has version "+c.Version
	}
	if after := next(r, c.agents(tx.State, now), now); after != nil {
		rollouts.Put(tx, only, after)
	} else {
		rollouts.Delete(tx, only)
	}
}

// Run moves the upgrade on until ctx ends. It runs on the leader.
func (c *Controller) Run(ctx context.Context) {
	if rollouts.Get(c.Store.State(), only) != nil {
		wake.Sleep(ctx, settling)
	}
	wake.Loop(ctx, 10*time.Second, func(ctx context.Context) {
		if r := rollouts.Get(c.Store.State(), only); r == nil || r.Halted != "" {
			return
		}
		err := c.Store.Update(ctx, func(tx *store.Tx) error {
			if r := rollouts.Get(tx.State, only); r != nil {
				c.step(tx, *r)
			}
			return nil
		})
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot move the agents' upgrade on", "error", err)
		}
	}, &c.Store.Changed, &c.Presence.Changed)
}

func (c *Controller) status() api.AgentUpgrade {
	s := c.Store.State()
	return summary(rollouts.Get(s, only), c.Version, c.agents(s, time.Now()))
}

// Register adds the operator's operations.
func (c *Controller) Register(a huma.API) {
	const path = "/v1/agent-upgrade"
	rest.Handle(a, rest.Route{ID: "getAgentUpgrade", Method: http.MethodGet, Path: path, Summary: "Show which agents are older than the coordinator"},
		func(context.Context, *rest.None) (api.AgentUpgrade, error) { return c.status(), nil })
	rest.Handle(a, rest.Route{ID: "startAgentUpgrade", Method: http.MethodPut, Path: path, Summary: "Upgrade the agents, a few at a time"},
		func(ctx context.Context, in *struct{ Body api.AgentUpgradeSpec }) (api.AgentUpgrade, error) {
			if err := in.Body.Validate(); err != nil {
				return api.AgentUpgrade{}, err
			}
			err := c.Store.Update(ctx, func(tx *store.Tx) error {
				r := rollout{Version: c.Version}
				if old := rollouts.Get(tx.State, only); old != nil && old.Halted == "" {
					r = *old
				}
				r.AtOnce = in.Body.AtOnce
				c.step(tx, r)
				return nil
			})
			return c.status(), err
		})
	rest.Handle(a, rest.Route{ID: "stopAgentUpgrade", Method: http.MethodDelete, Path: path, Summary: "Stop upgrading the agents"},
		func(ctx context.Context, _ *rest.None) (api.AgentUpgrade, error) {
			err := c.Store.Update(ctx, func(tx *store.Tx) error {
				rollouts.Delete(tx, only)
				return nil
			})
			return c.status(), err
		})
}
