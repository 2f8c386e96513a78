package container

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/internal/run"
)

func (f *Fleet) snapshotDir(id backend.SnapshotID) string {
	return filepath.Join(f.Dir, "snapshots", string(id))
}

// Snapshot freezes a running machine while its disk is copied, so that the copy is of one instant.
func (f *Fleet) Snapshot(ctx context.Context, name string, id backend.SnapshotID) (err error) {
	f.mu.Lock()
	running := f.running[name] != nil
	f.mu.Unlock()
	if running {
		if err := run.Command(ctx, "runc", "--root", RuncRoot(f.Dir), "pause", name); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, run.Command(ctx, "runc", "--root", RuncRoot(f.Dir), "resume", name)) }()
	}
	return f.CopyDisk(ctx, name, f.snapshotDir(id))
}

// Restore boots a copy of a snapshot.
func (f *Fleet) Restore(ctx context.Context, spec backend.Spec, id backend.SnapshotID) (backend.Addresses, error) {
	if err := CopyDisk(ctx, f.snapshotDir(id), f.DiskOf(spec.Name)); err != nil {
		return backend.Addresses{}, errors.Join(err, f.Destroy(ctx, spec.Name))
	}
	return f.Start(ctx, spec)
}

// DeleteSnapshot removes a snapshot.
func (f *Fleet) DeleteSnapshot(_ context.Context, id backend.SnapshotID) error {
	return os.RemoveAll(f.snapshotDir(id))
}

// SetOpenings changes what a machine's firewall lets in.
func (f *Fleet) SetOpenings(ctx context.Context, name string, open []backend.Opening) error {
	return f.Internet.SetOpenings(ctx, name, open)
}
