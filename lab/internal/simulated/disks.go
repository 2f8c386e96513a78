package simulated

import (
	"context"

	"drover.dev/drover/lab/backend"
)

// SetOpenings does nothing: no traffic reaches a simulated machine.
func (*Fleet) SetOpenings(context.Context, string, []backend.Opening) error { return nil }

// Snapshot does nothing, as there is no disk.
func (*Fleet) Snapshot(context.Context, string, backend.SnapshotID) error { return nil }

// Restore is Start.
func (f *Fleet) Restore(ctx context.Context, spec backend.Spec, _ backend.SnapshotID) (backend.Addresses, error) {
	return f.Start(ctx, spec)
}

// DeleteSnapshot does nothing.
func (*Fleet) DeleteSnapshot(context.Context, backend.SnapshotID) error { return nil }
