package emulator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/pkg/api"
)

// ErrNoServer means that a call names a server that is not there.
var ErrNoServer = errors.New("no such server")

// SnapshotGiB is what every snapshot is billed for.
const SnapshotGiB = 2

// SnapshotState says how far a snapshot has come.
type SnapshotState string

// The states of a snapshot.
const (
	Copying  SnapshotState = "copying"
	Complete SnapshotState = "complete"
	Broken   SnapshotState = "broken"
)

// Snapshot is one that a cloud holds.
type Snapshot struct {
	ID      int64             `json:"id"`
	Name    string            `json:"name,omitempty"`
	Server  string            `json:"server"`
	State   SnapshotState     `json:"state"`
	Created time.Time         `json:"created"`
	Tags    map[string]string `json:"tags"`
	// Offer is the server's.
	Offer api.Offer `json:"-"`
}

func (s Snapshot) disk() backend.SnapshotID {
	return backend.SnapshotID(fmt.Sprintf("%s-%d", s.Offer.Provider, s.ID))
}

func (s Snapshot) fits(o api.Offer) bool {
	return s.State == Complete && s.Offer.Arch == o.Arch && s.Offer.DiskGiB <= o.DiskGiB
}

// Snapshots returns what the cloud really holds.
func (c *Cloud) Snapshots() []Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.snapshots)
}

// Snapshot returns a snapshot by its ID.
func (c *Cloud) Snapshot(id int64) (Snapshot, bool) {
	for _, snapshot := range c.Snapshots() {
		if snapshot.ID == id {
			return snapshot, true
		}
	}
	return Snapshot{}, false
}

// TakeSnapshot starts copying a server's disk. The copy breaks if the server goes before it is complete.
// A name, if there is one, must be free.
func (c *Cloud) TakeSnapshot(ctx context.Context, id int64, name string, tags map[string]string) (Snapshot, error) {
	server, found := c.Get(id)
	if !found {
		return Snapshot{}, ErrNoServer
	}
	snapshot := Snapshot{ID: c.NextID(), Name: name, Server: server.Name, State: Copying, Created: time.Now(), Tags: tags, Offer: server.Spec.Offer}
	c.mu.Lock()
	defer c.mu.Unlock()
	if name != "" && slices.ContainsFunc(c.snapshots, func(s Snapshot) bool { return s.Name == name }) {
		return Snapshot{}, ErrNameTaken
	}
	c.snapshots = append(c.snapshots, snapshot)
	time.AfterFunc(c.faults.SnapshotTime, func() { c.copyDisk(context.WithoutCancel(ctx), server, snapshot) })
	return snapshot, nil
}

func (c *Cloud) copyDisk(ctx context.Context, server Server, snapshot Snapshot) {
	state := Broken
	if _, alive := c.Get(server.ID); alive && !c.Strikes(func(f *Faults) *int { return &f.FailedSnapshots }) {
		if err := c.Backend.Snapshot(ctx, server.Spec.Name, snapshot.disk()); err != nil {
			slog.Error("cannot copy a disk", "server", server.Name, "error", err)
		} else {
			state = Complete
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.snapshots, func(s Snapshot) bool { return s.ID == snapshot.ID }); i >= 0 {
		c.snapshots[i].State = state
	}
}

// DeleteSnapshot removes a snapshot, if it is there.
func (c *Cloud) DeleteSnapshot(ctx context.Context, id int64) error {
	snapshot, found := c.Snapshot(id)
	if !found {
		return nil
	}
	c.mu.Lock()
	c.snapshots = slices.DeleteFunc(c.snapshots, func(s Snapshot) bool { return s.ID == id })
	c.mu.Unlock()
	return c.Backend.DeleteSnapshot(context.WithoutCancel(ctx), snapshot.disk())
}
