package hetzner

import (
	"context"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// TakeSnapshot looks for an earlier one by its labels, as images have neither a name nor an idempotency key.
func (d *Driver) TakeSnapshot(ctx context.Context, server cloud.Server, key string) (cloud.Snapshot, error) {
	earlier, err := d.snapshots(ctx, cloud.TagMachine+"="+string(server.Machine), cloud.TagSnapshot+"="+key)
	if err != nil {
		return cloud.Snapshot{}, err
	}
	if len(earlier) > 0 {
		return earlier[0], nil
	}
	id, err := parseID(server.ID)
	if err != nil {
		return cloud.Snapshot{}, err
	}
	result, _, err := d.client.Server.CreateImage(ctx, &hcloud.Server{ID: id}, &hcloud.ServerCreateImageOpts{
		Type: hcloud.ImageTypeSnapshot, Description: new("Drover machine " + string(server.Machine)),
		Labels: d.cfg.SnapshotTags(server, key),
	})
	if err != nil {
		return cloud.Snapshot{}, classify(err)
	}
	return convertImage(result.Image), nil
}

// ConfirmSnapshot reads the image.
func (d *Driver) ConfirmSnapshot(ctx context.Context, snapshot cloud.Snapshot) (cloud.Snapshot, error) {
	id, err := parseID(snapshot.ID)
	if err != nil {
		return snapshot, err
	}
	image, _, err := d.client.Image.GetByID(ctx, id)
	if err != nil {
		return snapshot, classify(err)
	}
	if image == nil {
		snapshot.State = cloud.SnapshotFailed
		return snapshot, nil
	}
	return convertImage(image), nil
}

// ListSnapshots goes by a label, as images have no location.
func (d *Driver) ListSnapshots(ctx context.Context, regions []api.Region) ([]cloud.Snapshot, error) {
	all, err := d.snapshots(ctx)
	return slices.DeleteFunc(all, func(s cloud.Snapshot) bool { return !slices.Contains(regions, s.Region) }), err
}

func (d *Driver) snapshots(ctx context.Context, conditions ...string) (snapshots []cloud.Snapshot, err error) {
	images, err := d.client.Image.AllWithOpts(ctx, hcloud.ImageListOpts{ListOpts: d.ours(conditions...), Type: []hcloud.ImageType{hcloud.ImageTypeSnapshot}})
	for _, image := range images {
		snapshots = append(snapshots, convertImage(image))
	}
	return snapshots, classify(err)
}

// DeleteSnapshot deletes the image.
func (d *Driver) DeleteSnapshot(ctx context.Context, snapshot cloud.Snapshot) error {
	id, err := parseID(snapshot.ID)
	if err == nil {
		_, err = d.client.Image.Delete(ctx, &hcloud.Image{ID: id})
	}
	return unlessGone(err)
}

// SnapshotPrice is the same everywhere.
func (d *Driver) SnapshotPrice(ctx context.Context, _ api.Region) (cloud.Price, error) {
	c, err := d.readCatalog(ctx)
	if err != nil {
		return cloud.Price{}, err
	}
	amount, err := api.ParseMoney(c.pricing.Image.PricePerGBMonth.Net)
	return cloud.Price{Amount: amount, Currency: api.Currency(c.pricing.Currency)}, err
}

func convertImage(image *hcloud.Image) cloud.Snapshot {
	state := cloud.SnapshotFailed
	switch {
	case image.IsDeleted():
	case image.Status == hcloud.ImageStatusCreating:
		state = cloud.SnapshotPending
	case image.Status == hcloud.ImageStatusAvailable:
		state = cloud.SnapshotReady
	}
	id := api.SnapshotID(strconv.FormatInt(image.ID, 10))
	return cloud.TaggedSnapshot(api.Snapshot{ID: id, SizeGiB: float64(image.ImageSize), CreatedAt: image.Created}, image.Labels, state)
}
