package lifecycle

import (
	"time"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// FoundSuspended brings a restored record up to date with a suspension that came after its backup.
func FoundSuspended(m *api.Machine, snapshot cloud.Snapshot, now time.Time) {
	const reason = "suspended after the backup that the coordinator was restored from"
	m.Replacement, m.Removal = nil, &api.Removal{Reason: reason, At: now, Then: api.ThenSuspend}
	m.Suspension = &api.Suspension{Reason: reason, At: snapshot.CreatedAt, Key: snapshot.Key, Quiet: true, Snapshot: snapshot.Snapshot, Confirmed: true}
	parked(m, now)
}
