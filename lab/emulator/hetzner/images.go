package hetzner

import (
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

var imageStates = map[emulator.SnapshotState]string{emulator.Copying: "creating", emulator.Complete: "available", emulator.Broken: "unavailable"}

func imageOf(s emulator.Snapshot) schema.Image {
	image := schema.Image{
		ID: s.ID, Type: "snapshot", Status: imageStates[s.State], Architecture: architectures[s.Offer.Arch], OSFlavor: "ubuntu",
		DiskSize: float32(s.Offer.DiskGiB), Created: &s.Created, Labels: s.Tags,
	}
	if s.State == emulator.Complete {
		image.ImageSize = new(float32(emulator.SnapshotGiB))
	}
	return image
}

func (a *API) images() []schema.Image {
	stock := func(id int64, name string, arch api.Arch) schema.Image {
		return schema.Image{ID: id, Name: &name, Architecture: architectures[arch], Type: "system", Status: "available", OSFlavor: "ubuntu", Created: &time.Time{}}
	}
	images := []schema.Image{
		stock(1, "ubuntu-24.04", api.AMD64), stock(2, "ubuntu-24.04", api.ARM64), stock(3, "ubuntu-22.04", api.AMD64), stock(4, "ubuntu-22.04", api.ARM64),
		stock(5, emulator.Given, api.AMD64),
	}
	for _, snapshot := range a.Snapshots() {
		images = append(images, imageOf(snapshot))
	}
	return images
}

func (a *API) listImages(w http.ResponseWriter, r *http.Request) {
	differs := func(key, value string) bool { return r.URL.Query().Has(key) && r.URL.Query().Get(key) != value }
	page(w, r, "images", slices.DeleteFunc(a.images(), func(i schema.Image) bool {
		name := ""
		if i.Name != nil {
			name = *i.Name
		}
		return !selection(r)(name, i.Labels) || differs("architecture", i.Architecture) || differs("type", i.Type)
	}))
}

func (a *API) getImage(w http.ResponseWriter, r *http.Request) {
	for _, image := range a.images() {
		if image.ID == pathID(r) {
			reply(w, http.StatusOK, schema.ImageGetResponse{Image: image})
			return
		}
	}
	notFound(w)
}

func (a *API) createImage(w http.ResponseWriter, r *http.Request) {
	request, ok := decode[schema.Image](w, r)
	if !ok {
		return
	}
	snapshot, err := a.TakeSnapshot(r.Context(), pathID(r), "", request.Labels)
	if err != nil {
		notFound(w)
		return
	}
	if a.Strikes(func(f *emulator.Faults) *int { return &f.LostSnapshotReplies }) {
		lost(w)
		return
	}
	action := a.begin("create_image", a.Faults().SnapshotTime, func() error { return nil })
	reply(w, http.StatusCreated, schema.ServerActionCreateImageResponse{Image: imageOf(snapshot), Action: action})
}

func (a *API) deleteImage(w http.ResponseWriter, r *http.Request) {
	if _, found := a.Snapshot(pathID(r)); !found {
		notFound(w)
	} else if err := a.DeleteSnapshot(r.Context(), pathID(r)); err != nil {
		refuse(w, http.StatusInternalServerError, hcloud.ErrorCodeServiceError, err.Error())
	} else {
		w.WriteHeader(http.StatusNoContent)
	}
}
