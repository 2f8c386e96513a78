package repair

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// lookEvery is the pause between two lists of a region that has a silent machine.
const lookEvery = 20 * time.Second

// Roll finds the machines whose servers have been taken away behind Drover's back. It runs on the leader.
//
// It takes three witnesses: the agent is silent, the Node is not Ready, and two lists in a row lack the server.
type Roll struct {
	Store    *store.Store
	View     *kube.View
	Presence *presence.Board
	Accounts *accounts.Accounts
}

// Run calls the roll until ctx ends.
func (r *Roll) Run(ctx context.Context) {
	var missing map[api.ServerID]bool
	for wake.Sleep(ctx, lookEvery) {
		before := missing
		missing = map[api.ServerID]bool{}
		var gone []*api.Machine
		for _, m := range r.unlisted(ctx) {
			if missing[m.Server.ID] = true; before[m.Server.ID] {
				gone = append(gone, m)
			}
		}
		err := r.Store.Update(ctx, func(tx *store.Tx) error {
			for _, m := range gone {
				lifecycle.Vanished(tx, m, time.Now())
			}
			return nil
		})
		if err != nil && ctx.Err() == nil {
			slog.Error("cannot record that servers have vanished", "error", err)
		}
	}
}

func (r *Roll) silent(m *api.Machine, now time.Time) bool {
	serving := m.Phase.Starting() || m.Phase == api.Ready || m.Phase == api.Draining
	return serving && m.Server.ID != "" && now.Sub(m.Server.CreatedAt) > lifecycle.ListLag &&
		!r.Presence.Of(m.ID, now).Connected && !kube.NodeReady(r.View.NodeOf(m))
}

// unlisted returns the silent machines whose servers their clouds do not list.
func (r *Roll) unlisted(ctx context.Context) (unlisted []*api.Machine) {
	if r.View.Trouble() != nil {
		return nil
	}
	type place struct {
		account api.AccountName
		region  api.Region
	}
	silent, now := map[place][]*api.Machine{}, time.Now()
	for _, m := range records.Machines.All(r.Store.State()) {
		if at := (place{m.Account, m.Region}); r.silent(m, now) {
			silent[at] = append(silent[at], m)
		}
	}
	for at, machines := range silent {
		var servers []cloud.Server
		driver, err := r.Accounts.Driver(at.account)
		if err == nil {
			servers, err = driver.List(ctx, []api.Region{at.region})
		}
		if err != nil {
			slog.Debug("cannot look for silent machines", "account", at.account, "error", err)
			continue
		}
		unlisted = append(unlisted, slices.DeleteFunc(machines, func(m *api.Machine) bool {
			return slices.ContainsFunc(servers, func(s cloud.Server) bool { return s.ID == m.Server.ID })
		})...)
	}
	return unlisted
}
