package orphans

import (
	"context"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// findSuspended records the suspensions that a restore has forgotten. Such a machine would pass for one that has lost
// its server, and be replaced, and its snapshot deleted with it.
func (s *Sweeper) findSuspended(ctx context.Context, held holdings) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		recorded := byID(tx.State)
		for _, snapshot := range held.snapshots {
			m := recorded[snapshot.Machine]
			if m == nil || m.Suspension != nil || !m.Phase.Running() || m.Phase == api.Deleting ||
				snapshot.State != cloud.SnapshotReady || !records.MayBeUnrecorded(tx.State, snapshot.CreatedAt) {
				continue
			}
			if !slices.ContainsFunc(held.servers, func(server cloud.Server) bool { return server.Machine == m.ID }) {
				records.EditMachine(tx, m, func(m *api.Machine) { lifecycle.FoundSuspended(m, snapshot, time.Now()) })
			}
		}
		return nil
	})
}
