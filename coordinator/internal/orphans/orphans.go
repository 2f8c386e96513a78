// Package orphans deals with what carries this cluster's tag and belongs to no machine.
//
// An orphan was made while the records were being kept, and is deleted. A stray may be missing from them because they
// were restored from an older copy, and waits for an operator.
package orphans

import (
	"context"
	"errors"
	"log/slog"
	"slices"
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
	// Grace is how long something must have been an orphan, in every sweep, before it is deleted.
	Grace = 5 * time.Minute
)

// Sweeper runs on the leader, which has caught up with the log before it starts.
type Sweeper struct {
	Store    *store.Store
	View     *kube.View
	Accounts *accounts.Accounts
}

// orphan is a server or a snapshot.
type orphan struct {
	account  api.AccountName
	server   api.ServerID
	snapshot api.SnapshotID
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	var firstSeen map[orphan]time.Time
	wake.Loop(ctx, sweepEvery, func(ctx context.Context) {
		before := firstSeen
		firstSeen = map[orphan]time.Time{}
		for _, account := range accounts.All(s.Store.State()) {
			if err := s.sweep(ctx, account.Name, before, firstSeen); err != nil && ctx.Err() == nil {
				slog.Warn("cannot sweep for orphans", "account", account.Name, "error", err)
			}
		}
	})
}

// holdings are what an account holds for this cluster.
type holdings struct {
	driver    cloud.Driver
	servers   []cloud.Server
	snapshots []cloud.Snapshot
}

func (s *Sweeper) list(ctx context.Context, account api.AccountName) (held holdings, err error) {
	regions := accounts.Regions(s.Store.State(), account)
	for _, stray := range records.Strays.All(s.Store.State()) {
		if m := stray.Machine; m.Account == account && !slices.Contains(regions, m.Region) {
			regions = append(regions, m.Region)
		}
	}
	if len(regions) == 0 {
		return held, nil
	}
	if held.driver, err = s.Accounts.Driver(account); err != nil {
		return held, err
	}
	if held.servers, err = held.driver.List(ctx, regions); err != nil {
		return held, err
	}
	// An account that may not use snapshots has none.
	if held.snapshots, err = held.driver.ListSnapshots(ctx, regions); errors.Is(err, cloud.ErrDenied) {
		return held, nil
	}
	return held, err
}

func (s *Sweeper) sweep(ctx context.Context, account api.AccountName, before, firstSeen map[orphan]time.Time) error {
	held, err := s.list(ctx, account)
	if err != nil {
		return err
	}
	sighted := s.View.Trouble() == nil
	if err := s.findSuspended(ctx, held); err != nil || !sighted {
		return err
	}
	for key, remove := range s.orphans(account, held) {
		if firstSeen[key] = time.Now(); !before[key].IsZero() {
			firstSeen[key] = before[key]
		}
		if time.Since(firstSeen[key]) < Grace {
			continue
		}
		if err := s.Store.StillLeader(); err != nil {
			return err
		}
		err := remove(ctx)
		slog.Warn("deleting what belongs to no machine", "account", account, "server", key.server, "snapshot", key.snapshot, "error", err)
	}
	return nil
}

func byID(s *store.State) map[api.MachineID]*api.Machine {
	machines := map[api.MachineID]*api.Machine{}
	for _, m := range records.Machines.All(s) {
		machines[m.ID] = m
	}
	return machines
}

// unclaimed reports whether a server's machine, which may be nil, has no use for it.
func unclaimed(m *api.Machine, server cloud.Server) bool {
	return m == nil || m.Phase.Gone() || m.Phase == api.Suspended || m.Server.ID != "" && m.Server.ID != server.ID
}

// orphans reads the records after the lists: a record is committed before its server is made, so no new server can
// lack one here.
func (s *Sweeper) orphans(account api.AccountName, held holdings) map[orphan]func(context.Context) error {
	state, found := s.Store.State(), map[orphan]func(context.Context) error{}
	recorded := byID(state)
	// A server that is a Node has pods, whatever the records say.
	nodes := map[string]bool{}
	for _, node := range s.View.Nodes() {
		nodes[node.Spec.ProviderID] = true
	}
	for _, server := range held.servers {
		m := recorded[server.Machine]
		second := m != nil && m.Phase.Running()
		if unclaimed(m, server) && (second || !nodes[server.Machine.ProviderID()]) && !records.MayBeUnrecorded(state, server.CreatedAt) {
			found[orphan{account: account, server: server.ID}] = func(ctx context.Context) error { return held.driver.Delete(ctx, server) }
		}
	}
	// A snapshot is somebody's only copy, so it goes only on the word of a record that says its machine has ended.
	for _, snapshot := range held.snapshots {
		if m := recorded[snapshot.Machine]; m != nil && m.Phase.Gone() {
			found[orphan{account: account, snapshot: snapshot.ID}] = func(ctx context.Context) error { return held.driver.DeleteSnapshot(ctx, snapshot) }
		}
	}
	return found
}
