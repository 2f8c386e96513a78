package mesh

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"sort"
	"time"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// Every agent is told of every change, so they take turns. Changes that come meanwhile go into the same reply.
const newsPerSecond, newsAtOnce = 1000, 1000

// returnEach is how far apart the agents come back after a failover, so that their handshakes leave the leader time to work.
const returnEach = 3 * time.Millisecond

// vital reports whether a new machine may be unable to register before this one knows of it.
func (e *entry) vital() bool { return e != nil && (e.Relay || len(e.Tunnelled) > 0) }

// Changes is how the peers have changed after a cursor.
type Changes struct {
	reset      bool
	changed    []*entry
	removed    []api.MachineName
	next       agentapi.Cursor
	hesitation time.Duration
}

// after returns the part of the log that an agent has missed, unless it does not reach back that far.
func (m *Mesh) after(since agentapi.Cursor) (missed []change, known bool) {
	switch at := store.Revision(since.Peers); {
	case at >= m.oldest && at <= m.newest && at != 0:
		return m.log[sort.Search(len(m.log), func(i int) bool { return m.log[i].at > at }):], true
	case since.Digest == 0:
		return nil, false
	case since.Digest == m.digest:
		return nil, true
	}
	return m.log, since.Digest == m.firstDigest
}

// catchUp keeps a new leader, whose mesh may be a step behind its predecessor's, from sending everybody everything.
func (m *Mesh) catchUp(since agentapi.Cursor) {
	m.mu.RLock()
	behind := store.Revision(since.Peers) > m.newest
	m.mu.RUnlock()
	if behind {
		m.follow(m.store.State())
	}
}

// Await waits until there is news of the peers, or ctx ends. It returns true instead if own receives first.
func (m *Mesh) Await(ctx context.Context, self api.MachineName, since agentapi.Cursor, own <-chan struct{}) bool {
	m.catchUp(since)
	changed, stop := wake.Listen(&m.peersChanged)
	defer stop()
	for {
		var turn <-chan time.Time
		m.mu.RLock()
		if missed, known := m.after(since); !known || len(missed) > 0 {
			stop()
			var delay time.Duration
			if !m.peers[self].vital() {
				delay = m.news.Reserve().Delay()
			}
			turn, changed = time.After(delay), nil
		}
		m.mu.RUnlock()
		select {
		case <-own:
			return true
		case <-ctx.Done():
			return false
		case <-turn:
			return false
		case <-changed:
		}
	}
}

// Since returns how a machine's peers have changed after a cursor.
func (m *Mesh) Since(self api.MachineName, since agentapi.Cursor) Changes {
	m.catchUp(since)
	m.mu.RLock()
	defer m.mu.RUnlock()
	missed, known := m.after(since)
	c := Changes{reset: !known, next: agentapi.Cursor{Peers: uint64(m.newest), Digest: m.digest}}
	if own := m.members[self]; own.Machine != nil && own.Phase == api.Ready && !m.peers[self].vital() {
		c.hesitation = (time.Duration(len(m.peers)) * returnEach).Truncate(time.Second)
	}
	var names []api.MachineName
	if known {
		for _, change := range missed {
			names = append(names, change.name)
		}
	} else {
		names = slices.AppendSeq(make([]api.MachineName, 0, len(m.peers)), maps.Keys(m.peers))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if peer := m.peers[name]; peer == nil {
			c.removed = append(c.removed, name)
		} else if name != self {
			c.changed = append(c.changed, peer)
		}
	}
	return c
}

// Send completes an update and writes it. It streams the peers, as a copy of a large list for each agent would fill the memory.
func (c Changes) Send(w http.ResponseWriter, update agentapi.Update) error {
	c.next.Desired, update.Hesitation = update.Cursor.Desired, api.Duration(c.hesitation)
	update.Cursor, update.Peers = c.next, agentapi.PeerChanges{Reset: c.reset, Removed: c.removed}
	rest, err := json.Marshal(update)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	if len(c.changed) == 0 {
		_, _ = w.Write(rest) // the agent has hung up
		return nil
	}
	// The peers come last, so their list goes before the two closing braces.
	open, before := rest[:len(rest)-2], `,"changed":[`
	if _, _ = w.Write(open); open[len(open)-1] == '{' {
		before = before[1:]
	}
	for _, peer := range c.changed {
		_, _ = io.WriteString(w, before)
		_, _ = w.Write(peer.encoded)
		before = ","
	}
	_, _ = io.WriteString(w, "]}}")
	return nil
}
