// Package orphans deletes servers that carry this cluster's tag and belong to no machine.
package orphans

import (
	"context"
	"log/slog"
	"time"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	sweepEvery = time.Minute
	// Grace is how long a server must have been an orphan, in every sweep, before it is deleted.
	Grace = 5 * time.Minute
)

// Sweeper runs on the leader, which has caught up with the log before it starts.
type Sweeper struct {
	Store    *store.Store
	View     *kube.View
	Accounts *accounts.Accounts
}

type sighting struct {
	account api.AccountName
	server  api.ServerID
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	var firstSeen map[sighting]time.Time
	wake.Loop(ctx, sweepEvery, func(ctx context.Context) {
		before := firstSeen
		firstSeen = map[sighting]time.Time{}
		for _, account := range accounts.All(s.Store.State()) {
			if err := s.sweep(ctx, account.Name, before, firstSeen); err != nil && ctx.Err() == nil {
				slog.Warn("cannot sweep for orphans", "account", account.Name, "error", err)
			}
		}
	})
}

func (s *Sweeper) sweep(ctx context.Context, account api.AccountName, before, firstSeen map[sighting]time.Time) error {
	regions := accounts.Regions(s.Store.State(), account)
	if len(regions) == 0 || s.View.Trouble() != nil {
		return nil
	}
	driver, err := s.Accounts.Driver(account)
	if err != nil {
		return err
	}
	servers, err := driver.List(ctx, regions)
	if err != nil {
		return err
	}
	// Read after the list: a record is committed before its server is made, so no new server can lack one here.
	for _, server := range s.orphans(servers) {
		key := sighting{account, server.ID}
		if firstSeen[key] = time.Now(); !before[key].IsZero() {
			firstSeen[key] = before[key]
		}
		if time.Since(firstSeen[key]) < Grace {
			continue
		}
		if err := s.Store.StillLeader(); err != nil {
			return err
		}
		slog.Warn("deleting a server that belongs to no machine", "account", account, "server", server.ID)
		if err := driver.Delete(ctx, server); err != nil {
			slog.Warn("cannot delete an orphan", "account", account, "server", server.ID, "error", err)
		}
	}
	return nil
}

func (s *Sweeper) orphans(servers []cloud.Server) (orphans []cloud.Server) {
	living := map[api.MachineID]*api.Machine{}
	for _, m := range records.Living(s.Store.State()) {
		living[m.ID] = m
	}
	// A server that is a Node has pods, whatever the records say: they may come from an old copy.
	nodes := map[string]bool{}
	for _, node := range s.View.Nodes() {
		nodes[node.Spec.ProviderID] = true
	}
	for _, server := range servers {
		m := living[server.Machine]
		if m == nil && !nodes[server.Machine.ProviderID()] || m != nil && m.Server.ID != "" && m.Server.ID != server.ID {
			orphans = append(orphans, server)
		}
	}
	return orphans
}
