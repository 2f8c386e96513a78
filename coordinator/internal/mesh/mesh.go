// Package mesh turns the machines' records into the overlay's peers, and tells each agent only what has changed.
package mesh

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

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
	peersChanged wake.Signal

	store *store.Store
	news  *rate.Limiter

	signalling sync.Mutex
	signals    map[api.MachineName]*wake.Signal

	mu      sync.RWMutex
	members map[api.MachineName]member
	peers   map[api.MachineName]*entry
	log     []change
	// oldest and newest are the cursors between which the log is complete.
	oldest, newest store.Revision
	// digest sums up the peers. firstDigest is that at oldest, until the log is first cut.
	digest, firstDigest uint64
}

// entry is a peer with its encoding, which thousands of agents are sent.
type entry struct {
	agentapi.Peer
	encoded []byte
}

func (e *entry) digest() uint64 {
	if e == nil {
		return 0
	}
	sum := sha256.Sum256(e.encoded)
	return binary.BigEndian.Uint64(sum[:])
}

// New returns the mesh of a store's present records.
func New(s *store.Store) *Mesh {
	m := &Mesh{store: s, news: rate.NewLimiter(newsPerSecond, newsAtOnce), peers: map[api.MachineName]*entry{}, signals: map[api.MachineName]*wake.Signal{}}
	m.follow(s.State())
	m.log, m.oldest, m.firstDigest = nil, m.newest, m.digest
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
			m.signalling.Lock()
			delete(m.signals, name)
			m.signalling.Unlock()
		}
	}
	if len(m.log) > logged {
		m.peersChanged.Notify()
	}
	if excess := len(m.log) - history; excess > history {
		m.oldest, m.log, m.firstDigest = m.log[excess-1].at, slices.Clone(m.log[excess:]), 0
	}
}

func (m *Mesh) update(s *store.State, name api.MachineName) {
	m.MachineChanged(name).Notify()
	var next *entry
	if peer, member := m.members[name].peer(records.ClusterOf(s).Network); member {
		next = &entry{Peer: peer}
		next.encoded, _ = json.Marshal(peer) // it has nothing that can fail
	}
	difference := m.peers[name].digest() ^ next.digest()
	if difference == 0 {
		return
	}
	m.digest ^= difference
	if delete(m.peers, name); next != nil {
		m.peers[name] = next
	}
	m.log = append(m.log, change{at: m.newest, name: name})
}

// MachineChanged returns the signal for one machine's own record.
func (m *Mesh) MachineChanged(name api.MachineName) *wake.Signal {
	m.signalling.Lock()
	defer m.signalling.Unlock()
	if m.signals[name] == nil {
		m.signals[name] = &wake.Signal{}
	}
	return m.signals[name]
}

// Peer returns a machine as the others are told of it, or nothing if it is not on the overlay.
func (m *Mesh) Peer(name api.MachineName) agentapi.Peer {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if e := m.peers[name]; e != nil {
		return e.Peer
	}
	return agentapi.Peer{}
}
