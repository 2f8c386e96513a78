package gcp

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"time"

	"drover.dev/drover/lab/emulator"
)

var snapshotStates = map[emulator.SnapshotState]string{emulator.Copying: "UPLOADING", emulator.Complete: "READY", emulator.Broken: "FAILED"}

func snapshotOf(s emulator.Snapshot) object {
	body := object{"name": s.Name, "status": snapshotStates[s.State], "labels": s.Tags, "creationTimestamp": s.Created.Format(time.RFC3339Nano)}
	if s.State == emulator.Complete {
		body["storageBytes"] = fmt.Sprint(emulator.SnapshotGiB << 30)
	}
	return body
}

func (a *API) snapshot(name string) (emulator.Snapshot, *refusal) {
	for _, s := range a.Snapshots() {
		if s.Name == name {
			return s, nil
		}
	}
	return emulator.Snapshot{}, notFound("snapshots/" + name)
}

func (a *API) getSnapshot(r *http.Request) (object, *refusal) {
	s, problem := a.snapshot(r.PathValue("name"))
	return snapshotOf(s), problem
}

func (a *API) listSnapshots(r *http.Request) (object, *refusal) {
	var items []object
	for _, s := range a.Snapshots() {
		if selected(r, s.Tags) {
			items = append(items, snapshotOf(s))
		}
	}
	return page(r, items)
}

func (a *API) insertSnapshot(r *http.Request) (object, *refusal) {
	in, problem := decode[struct {
		Name, SourceDisk string
		Labels           map[string]string
	}](r)
	if problem == nil {
		problem = checkNaming(in.Name, in.Labels)
	}
	if problem != nil {
		return nil, problem
	}
	// A boot disk has its instance's name.
	server, _ := a.server(path.Base(path.Dir(path.Dir(in.SourceDisk))), path.Base(in.SourceDisk))
	switch _, err := a.TakeSnapshot(r.Context(), server.ID, in.Name, in.Labels); {
	case errors.Is(err, emulator.ErrNameTaken):
		return nil, exists("snapshots/" + in.Name)
	case err != nil:
		return nil, notFound(in.SourceDisk)
	case a.Strikes(func(f *emulator.Faults) *int { return &f.LostSnapshotReplies }):
		return nil, lost
	}
	return a.begin(r, a.Faults().SnapshotTime, func() *refusal { return nil })
}

func (a *API) deleteSnapshot(r *http.Request) (object, *refusal) {
	s, problem := a.snapshot(r.PathValue("name"))
	if problem != nil {
		return nil, problem
	}
	return a.begin(r, 0, func() *refusal { return failed(a.DeleteSnapshot(r.Context(), s.ID)) })
}
