package store

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"drover.dev/drover/pkg/api"
)

// MemoryGroup is members that keep nothing on disk and talk through channels, so that they can run on a virtual clock.
type MemoryGroup struct {
	Members []*Store
	links   []*raft.InmemTransport
}

// OpenInMemory starts a group of one that keeps nothing on disk.
func OpenInMemory() (*Store, error) {
	// Nobody else can lead, so there is nothing to watch for, and timers would only slow a virtual clock.
	g, err := OpenMemoryGroup(1, time.Hour)
	if err != nil {
		return nil, err
	}
	return g.Members[0], nil
}

// OpenMemoryGroup starts members that look for a new leader after so long without a word.
func OpenMemoryGroup(size int, patience time.Duration) (*MemoryGroup, error) {
	g := &MemoryGroup{}
	var all raft.Configuration
	for i := range size {
		address, link := raft.NewInmemTransport(raft.ServerAddress(fmt.Sprint("memory-", i+1)))
		g.links, all.Servers = append(g.links, link), append(all.Servers, raft.Server{ID: raft.ServerID(address), Address: address})
	}
	g.Connect(func(int) bool { return true })
	for _, link := range g.links {
		config, log, snapshots := raftConfig(api.MemberID(link.LocalAddr()), patience), raft.NewInmemStore(), raft.NewInmemSnapshotStore()
		config.CommitTimeout = patience / 5
		if err := raft.BootstrapCluster(config, log, log, snapshots, link, all); err != nil {
			return nil, err
		}
		s, err := start(config, log, log, snapshots, link)
		if err != nil {
			return nil, err
		}
		g.Members = append(g.Members, s)
	}
	return g, nil
}

// Connect links the members that are reachable with each other, and cuts the rest off.
func (g *MemoryGroup) Connect(reachable func(member int) bool) {
	for i, from := range g.links {
		for j, to := range g.links {
			if reachable(i) && reachable(j) {
				from.Connect(to.LocalAddr(), to)
			} else {
				from.Disconnect(to.LocalAddr())
			}
		}
	}
}
