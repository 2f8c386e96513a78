package aws

import (
	"errors"
	"slices"
	"time"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

// The images that every region has.
const (
	UbuntuAMD64 = "ami-00000000000000002"
	UbuntuARM64 = "ami-00000000000000003"
	GivenImage  = "ami-00000000000000005"
)

const canonical = "099720109477"

type image struct {
	id, name, owner, state string
	arch                   api.Arch
	diskGiB                int
	created                time.Time
	tags                   map[string]string
	snapshot               int64
}

var imageStates = map[emulator.SnapshotState]string{emulator.Copying: "pending", emulator.Complete: "available", emulator.Broken: "failed"}

// images has, beside the newest Ubuntu, an older one and a stranger's of a later date under the same name.
func (a *API) images(region api.Region) []image {
	stock := func(id, name, owner string, arch api.Arch, year int) image {
		return image{id: id, name: name, owner: owner, state: "available", arch: arch, diskGiB: 8, created: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)}
	}
	const noble = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-"
	images := []image{
		stock(idOf("ami", 1), noble+"amd64-server-20250101", canonical, api.AMD64, 2025),
		stock(UbuntuAMD64, noble+"amd64-server-20260101", canonical, api.AMD64, 2026),
		stock(UbuntuARM64, noble+"arm64-server-20260101", canonical, api.ARM64, 2026),
		stock(idOf("ami", 4), noble+"amd64-server-20270101", "111111111111", api.AMD64, 2027),
		stock(GivenImage, emulator.Given, "self", api.AMD64, 2026),
	}
	for _, s := range a.Snapshots() {
		if s.Offer.Region == region {
			images = append(images, image{idOf("ami", s.ID), s.Name, "self", imageStates[s.State], s.Offer.Arch, s.Offer.DiskGiB, s.Created, s.Tags, s.ID})
		}
	}
	return images
}

func (a *API) image(region api.Region, id string) (image, bool) {
	for _, i := range a.images(region) {
		if i.id == id {
			return i, true
		}
	}
	return image{}, false
}

func (a *API) describeImages(r *request) (xml, *refusal) {
	var rows []row
	owners, lag := r.list("Owner"), a.Faults().ListLag
	for _, i := range a.images(r.region) {
		if len(owners) > 0 && !slices.Contains(owners, i.owner) || i.snapshot != 0 && time.Since(i.created) < lag {
			continue
		}
		rows = append(rows, row{
			fields: map[string]string{"image-id": i.id, "name": i.name, "state": i.state, "architecture": architectures[i.arch]}, tags: i.tags,
			body: text("imageId", i.id) + text("name", i.name) + text("imageState", i.state) + text("architecture", architectures[i.arch]) +
				moment("creationDate", i.created) + text("rootDeviceName", rootDevice) + tagSet(i.tags) +
				element("blockDeviceMapping", item(text("deviceName", rootDevice), element("ebs", text("volumeSize", i.diskGiB)))),
		})
	}
	return r.describe("imagesSet", rows)
}

func (a *API) createImage(r *request) (xml, *refusal) {
	snapshot, err := a.TakeSnapshot(r.ctx, numberOf(r.Get("InstanceId")), r.Get("Name"), r.tags("image"))
	switch {
	case errors.Is(err, emulator.ErrNameTaken):
		return "", refuse("InvalidAMIName.Duplicate", "the name is already in use by another image")
	case err != nil:
		return "", refuse("InvalidInstanceID.NotFound", "%v", err)
	case a.Strikes(func(f *emulator.Faults) *int { return &f.LostSnapshotReplies }):
		return "", lost
	}
	return text("imageId", idOf("ami", snapshot.ID)), nil
}

func (a *API) describeSnapshots(r *request) (xml, *refusal) {
	var rows []row
	for _, i := range a.images(r.region) {
		if description := "Created by CreateImage for " + i.id; i.snapshot != 0 {
			rows = append(rows, row{
				fields: map[string]string{"description": description}, tags: i.tags,
				body: text("snapshotId", idOf("snap", i.snapshot)) + text("description", description) + text("volumeSize", i.diskGiB) +
					text("fullSnapshotSizeInBytes", emulator.SnapshotGiB<<30),
			})
		}
	}
	return r.describe("snapshotSet", rows)
}

// deregisterImage refuses to leave an image's disk behind, which the emulator could not then hold.
func (a *API) deregisterImage(r *request) (xml, *refusal) {
	i, _ := a.image(r.region, r.Get("ImageId"))
	switch {
	case i.snapshot == 0:
		return "", refuse("InvalidAMIID.NotFound", "the image does not exist")
	case r.Get("DeleteAssociatedSnapshots") != "true":
		return "", refuse("UnsupportedOperation", "the emulator keeps no snapshot without its image")
	}
	if err := a.DeleteSnapshot(r.ctx, i.snapshot); err != nil {
		return "", failed(err)
	}
	return text("return", true), nil
}
