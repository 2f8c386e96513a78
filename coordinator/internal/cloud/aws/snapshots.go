package aws

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

func (r *region) ourImages(ctx context.Context, filters ...types.Filter) ([]types.Image, error) {
	return r.describeImages(ctx, &ec2.DescribeImagesInput{Owners: []string{"self"}, Filters: r.ours(filters...)})
}

// TakeSnapshot makes an image of the boot disk alone. Its name, which must be unique, keeps a repeat from making another.
func (d *Driver) TakeSnapshot(ctx context.Context, server cloud.Server, key string) (cloud.Snapshot, error) {
	r, name := d.in(server.Region), d.cfg.SnapshotName(server, key)
	earlier, err := r.ourImages(ctx, filter("name", name))
	if err != nil {
		return cloud.Snapshot{}, err
	}
	if len(earlier) > 0 {
		return r.sized(ctx, earlier[0])
	}
	instances, err := r.describe(ctx, filter("instance-id", server.ID), notTerminated)
	if len(instances) == 0 {
		return cloud.Snapshot{}, cmp.Or(err, cloud.Invalid("there is no instance %s", server.ID))
	}
	tags := d.cfg.SnapshotTags(server, key)
	in := &ec2.CreateImageInput{
		InstanceId: new(string(server.ID)), Name: &name, NoReboot: new(true), TagSpecifications: tagging(tags, types.ResourceTypeImage, types.ResourceTypeSnapshot),
	}
	for _, mapping := range instances[0].BlockDeviceMappings {
		if aws.ToString(mapping.DeviceName) != aws.ToString(instances[0].RootDeviceName) {
			in.BlockDeviceMappings = append(in.BlockDeviceMappings, types.BlockDeviceMapping{DeviceName: mapping.DeviceName, NoDevice: new("")})
		}
	}
	out, err := r.ec2.CreateImage(ctx, in)
	if err != nil {
		return cloud.Snapshot{}, err
	}
	return cloud.TaggedSnapshot(api.Snapshot{ID: api.SnapshotID(aws.ToString(out.ImageId)), CreatedAt: time.Now()}, tags, cloud.SnapshotPending), nil
}

// ConfirmSnapshot reads the image.
func (d *Driver) ConfirmSnapshot(ctx context.Context, snapshot cloud.Snapshot) (cloud.Snapshot, error) {
	r := d.in(snapshot.Region)
	images, err := r.ourImages(ctx, filter("image-id", snapshot.ID))
	if err != nil {
		return snapshot, err
	}
	if len(images) == 0 {
		return snapshot.Missing(), nil
	}
	return r.sized(ctx, images[0])
}

// sized adds what a complete image's disk is billed for, or where EC2 does not tell, the most that it can be.
func (r *region) sized(ctx context.Context, image types.Image) (cloud.Snapshot, error) {
	snapshot := convertImage(image)
	if snapshot.State != cloud.SnapshotReady {
		return snapshot, nil
	}
	disks, err := r.disksOf(ctx, snapshot)
	for _, disk := range disks {
		snapshot.SizeGiB += float64(aws.ToInt64(disk.FullSnapshotSizeInBytes)) / (1 << 30)
	}
	snapshot.SizeGiB = cmp.Or(snapshot.SizeGiB, float64(aws.ToInt32(rootDisk(image).VolumeSize)))
	return snapshot, err
}

// disksOf finds an image's EBS snapshots by what EC2 writes in their description, which outlasts the image.
func (r *region) disksOf(ctx context.Context, snapshot cloud.Snapshot) ([]types.Snapshot, error) {
	pages := ec2.NewDescribeSnapshotsPaginator(r.ec2, &ec2.DescribeSnapshotsInput{
		OwnerIds: []string{"self"}, Filters: r.ours(filter("description", "*"+snapshot.ID+"*")),
	})
	return all(ctx, pages, func(p *ec2.DescribeSnapshotsOutput) []types.Snapshot { return p.Snapshots })
}

// ListSnapshots lists the cluster's images, without their sizes.
func (d *Driver) ListSnapshots(ctx context.Context, regions []api.Region) (snapshots []cloud.Snapshot, err error) {
	for _, name := range regions {
		images, err := d.in(name).ourImages(ctx)
		if err != nil {
			return nil, err
		}
		for _, image := range images {
			snapshots = append(snapshots, convertImage(image))
		}
	}
	return snapshots, nil
}

// DeleteSnapshot deregisters the image, and then deletes whatever that left of its disks.
func (d *Driver) DeleteSnapshot(ctx context.Context, snapshot cloud.Snapshot) error {
	r := d.in(snapshot.Region)
	images, err := r.ourImages(ctx, filter("image-id", snapshot.ID))
	if err == nil && (len(images) > 0 || snapshot.Missing().State == cloud.SnapshotPending) {
		_, err = r.ec2.DeregisterImage(ctx, &ec2.DeregisterImageInput{ImageId: new(string(snapshot.ID)), DeleteAssociatedSnapshots: new(true)})
	}
	if unlessGone(err) != nil && codeOf(err) != "InvalidAMIID.Unavailable" {
		return err
	}
	disks, err := r.disksOf(ctx, snapshot)
	for _, disk := range disks {
		_, failure := r.ec2.DeleteSnapshot(ctx, &ec2.DeleteSnapshotInput{SnapshotId: disk.SnapshotId})
		err = errors.Join(err, unlessGone(failure))
	}
	return err
}

func convertImage(image types.Image) cloud.Snapshot {
	state := cloud.SnapshotFailed
	switch image.State {
	case types.ImageStatePending, types.ImageStateTransient:
		state = cloud.SnapshotPending
	case types.ImageStateAvailable:
		state = cloud.SnapshotReady
	}
	created, _ := time.Parse(time.RFC3339, aws.ToString(image.CreationDate)) // only shown
	return cloud.TaggedSnapshot(api.Snapshot{ID: api.SnapshotID(aws.ToString(image.ImageId)), CreatedAt: created}, tagsOf(image.Tags), state)
}
