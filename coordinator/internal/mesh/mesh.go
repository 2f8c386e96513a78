// Package mesh turns the machines' records into the overlay's peers, and tells each agent only what has changed.
package mesh

import (
	"context"
	"reflect"
	"slices"
	"sort"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// history is how many changes are remembered. An agent that has missed more gets the whole list.
const history = 10000

type change struct {
	at   store.Revision
	name api.MachineName
}

// Mesh follows a store. Its cursor is the store's revision, so it means the same on every member.
type Mesh struct {
	// PeersChanged is notified when any peer has changed.
	PeersChanged wake.Signal

	store *store.Store

	mu      sync.RWMutex
	members map[api.MachineName]member
	peers   map[api.MachineName]agentapi.Peer
	signals map[api.MachineName]*wake.Signal
	log     []change
	// oldest and newest are the cursors between which the log is complete.
	oldest, newest store.Revision
}

// New returns the mesh of a store's present records.
func New(s *store.Store) *Mesh {
	m := &Mesh{store: s, peers: map[api.MachineName]agentapi.Peer{}, signals: map[api.MachineName]*wake.Signal{}}
	m.follow(s.State())
	m.log, m.oldest = nil, m.newest
	return m
}

// Run keeps up with the store.
func (m *Mesh) Run(ctx context.Context) {
	wake.Loop(ctx, time.Hour, func(context.Context) { m.follow(m.store.State()) }, &m.store.Changed)
}

func (m *Mesh) follow(s *store.State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.members != nil && s.Revision() <= m.newest {
		return
	}
	before, logged := m.members, len(m.log)
	m.members, m.newest = membersOf(s), s.Revision()
	for name, member := range m.members {
		if before[name] != member {
			m.update(s, name)
		}
	}
	for name := range before {
		if m.members[name].Machine == nil {
			m.update(s, name)
			delete(m.signals, name)
		}
	}
	if len(m.log) > logged {
		m.PeersChanged.Notify()
	}
	if excess := len(m.log) - history; excess > history {
		m.oldest, m.log = m.log[excess-1].at, slices.Clone(m.log[excess:])
	}
}

func (m *Mesh) update(s *store.State, name api.MachineName) {
	if signal := m.signals[name]; signal != nil {
		signal.Notify()
	}
	peer, member := m.members[name].peer(records.ClusterOf(s).Network)
	if reflect.DeepEqual(peer, m.peers[name]) {
		return
	}
	if delete(m.peers, name); member {
		m.peers[name] = peer
	}
	m.log = append(m.log, change{at: m.newest, name: name})
}

// MachineChanged returns the signal for one machine's own record.
func (m *Mesh) MachineChanged(name api.MachineName) *wake.Signal {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.signals[name] == nil {
		m.signals[name] = &wake.Signal{}
	}
	return m.signals[name]
}

// Peer returns a machine as the others are told of it, or nothing if it is not on the overlay.
func (m *Mesh) Peer(name api.MachineName) agentapi.Peer {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.peers[name]
}

// Since returns how a machine's peers have changed after a cursor, and the next cursor.
func (m *Mesh) Since(self api.MachineName, cursor store.Revision) (changes agentapi.PeerChanges, next store.Revision) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var names []api.MachineName
	if changes.Reset = cursor == 0 || cursor < m.oldest || cursor > m.newest; changes.Reset {
		for name := range m.peers {
			names = append(names, name)
		}
	} else {
		for _, c := range m.log[sort.Search(len(m.log), func(i int) bool { return m.log[i].at > cursor }):] {
			names = append(names, c.name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if peer, member := m.peers[name]; !member {
			changes.Removed = append(changes.Removed, name)
		} else if name != self {
			changes.Changed = append(changes.Changed, peer)
		}
	}
	return changes, m.newest
}
