package gcp

import (
	"context"
	"slices"
	"time"

	"google.golang.org/api/compute/v1"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

func (d *Driver) snapshot(ctx context.Context, name string) (*compute.Snapshot, error) {
	return call(ctx, &d.reads, d.compute.Snapshots.Get(d.project, name).Context(ctx).Do)
}

// TakeSnapshot relies on the snapshot's name, which is also its ID, being unique.
func (d *Driver) TakeSnapshot(ctx context.Context, server cloud.Server, key string) (cloud.Snapshot, error) {
	name, tags := d.cfg.SnapshotName(server, key), d.cfg.SnapshotTags(server, key)
	if earlier, err := d.snapshot(ctx, name); err == nil {
		return convertSnapshot(earlier), nil
	} else if !notFound(err) {
		return cloud.Snapshot{}, err
	}
	instance, err := d.instance(ctx, server.Zone, string(server.ID))
	if err != nil {
		return cloud.Snapshot{}, err
	}
	boot := slices.IndexFunc(instance.Disks, func(disk *compute.AttachedDisk) bool { return disk.Boot })
	if boot < 0 {
		return cloud.Snapshot{}, cloud.Invalid("instance %s has no boot disk", instance.Name)
	}
	request := &compute.Snapshot{Name: name, SourceDisk: instance.Disks[boot].Source, Labels: labelsOf(tags), StorageLocations: []string{string(server.Region)}}
	if _, err := call(ctx, &d.writes, d.compute.Snapshots.Insert(d.project, request).Context(ctx).Do); err != nil && !exists(err) {
		return cloud.Snapshot{}, err
	}
	return cloud.TaggedSnapshot(api.Snapshot{ID: api.SnapshotID(name), CreatedAt: time.Now()}, tags, cloud.SnapshotPending), nil
}

// ConfirmSnapshot reads the snapshot.
func (d *Driver) ConfirmSnapshot(ctx context.Context, snapshot cloud.Snapshot) (cloud.Snapshot, error) {
	found, err := d.snapshot(ctx, string(snapshot.ID))
	if notFound(err) {
		return snapshot.Missing(), nil
	} else if err != nil {
		return snapshot, err
	}
	return convertSnapshot(found), nil
}

// ListSnapshots goes by a label, as snapshots belong to the whole project.
func (d *Driver) ListSnapshots(ctx context.Context, regions []api.Region) ([]cloud.Snapshot, error) {
	return all(ctx, d, d.compute.Snapshots.List(d.project).Filter(d.ours()).Pages, func(page *compute.SnapshotList) (snapshots []cloud.Snapshot) {
		for _, item := range page.Items {
			if snapshot := convertSnapshot(item); slices.Contains(regions, snapshot.Region) {
				snapshots = append(snapshots, snapshot)
			}
		}
		return snapshots
	})
}

// DeleteSnapshot waits until it is gone.
func (d *Driver) DeleteSnapshot(ctx context.Context, snapshot cloud.Snapshot) error {
	return unlessGone(d.change(ctx, d.compute.Snapshots.Delete(d.project, string(snapshot.ID)).Context(ctx).Do))
}

func convertSnapshot(s *compute.Snapshot) cloud.Snapshot {
	state := cloud.SnapshotFailed
	switch s.Status {
	case "CREATING", "UPLOADING":
		state = cloud.SnapshotPending
	case "READY":
		state = cloud.SnapshotReady
	}
	return cloud.TaggedSnapshot(api.Snapshot{ID: api.SnapshotID(s.Name), SizeGiB: float64(s.StorageBytes) / (1 << 30), CreatedAt: timeOf(s.CreationTimestamp)}, tagsOf(s.Labels), state)
}
