// Package paths chooses the endpoint and MTU by which each peer is reached.
//
// Only paths in use, and those to relays, are probed, so an idle overlay's traffic grows with its machines and not with
// their pairs. The package does no I/O and reads no clock.
package paths

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// SessionLife is how old a handshake can be on a live path: WireGuard renews it every two minutes.
const SessionLife = 3 * time.Minute

// Seen is what the device says of a peer.
type Seen struct {
	Endpoint  netip.AddrPort
	Handshake time.Time
	Rx, Tx    int64
}

// Probe is a packet to send to a peer. With an MTU it is as large as a tunnelled packet of that size.
type Probe struct {
	Peer  netip.Addr
	To    netip.AddrPort
	Round uint64
	MTU   int
}

// Move is a change to one peer on the device.
type Move struct {
	Endpoint netip.AddrPort
	// Restart asks for a handshake now. WireGuard itself waits five seconds after one that was lost.
	Restart bool
}

// Work is what a Step asks for. Peers are named by their overlay address.
type Work struct {
	Moves  map[netip.Addr]Move
	Probes []Probe
	// MTUs holds the peers that take less than the interface.
	MTUs map[netip.Addr]int
	// Unsettled means that the next Step should come soon.
	Unsettled bool
}

// Table holds the paths to all peers.
type Table struct {
	// Patience is how long a reply may take. The other times are multiples of it.
	Patience time.Duration
	// Rounds numbers the rounds of probes. Start it at random, so that an old reply cannot be replayed.
	Rounds uint64

	host  Host
	paths map[netip.Addr]*path
	// relays are those that are reached directly.
	relays []netip.Addr
}

// Set takes the host's place and its peers.
func (t *Table) Set(host Host, peers map[api.MachineName]agentapi.Peer) {
	before := t.paths
	t.host, t.paths = host, make(map[netip.Addr]*path, len(peers))
	for _, peer := range peers {
		p := before[peer.OverlayIP]
		if p == nil || p.peer.Name != peer.Name || p.peer.Endpoint != peer.Endpoint {
			p = &path{}
		}
		p.rekeyed = p.rekeyed || p.known && p.peer.Key != peer.Key
		p.peer, t.paths[peer.OverlayIP] = peer, p
	}
}

// Peer returns the peer with an overlay address, or nil.
func (t *Table) Peer(address netip.Addr) *agentapi.Peer {
	if p := t.paths[address]; p != nil {
		return &p.peer
	}
	return nil
}

// Rekeyed says that this machine's own key has changed, which ends every session.
func (t *Table) Rekeyed() {
	for _, p := range t.paths {
		p.rekeyed = p.known
	}
}

// Step takes what the device says of each peer, and returns what to do.
func (t *Table) Step(now time.Time, device map[api.WireGuardKey]Seen) Work {
	work := Work{Moves: map[netip.Addr]Move{}, MTUs: map[netip.Addr]int{}}
	var relays []netip.Addr
	// Relays come first, because the other paths may lead through them.
	for address, p := range t.paths {
		if p.peer.Relay {
			if t.step(now, p, device[p.peer.Key], &work); p.session && p.misses < missesToFail && t.host.rank(p.endpoint) != relayed {
				relays = append(relays, address)
			}
		}
	}
	slices.SortFunc(relays, netip.Addr.Compare)
	t.relays = relays
	for _, p := range t.paths {
		if !p.peer.Relay {
			t.step(now, p, device[p.peer.Key], &work)
		}
	}
	for address, p := range t.paths {
		if mtu := t.mtuOf(p); mtu < t.host.MTU {
			work.MTUs[address] = mtu
		}
	}
	return work
}

// Called notes that a peer's probe came from an endpoint, which may be the only way through its NAT.
func (t *Table) Called(peer netip.Addr, from netip.AddrPort) {
	if p := t.paths[peer]; p != nil && p.caller != from && t.host.rank(from) != relayed {
		if p.caller = from; t.host.rank(from) < t.host.rank(p.endpoint) || p.misses > 0 {
			p.nextRound = time.Time{}
		}
	}
}

// Answered notes a reply, and reports whether it is worth a Step at once.
func (t *Table) Answered(reply Probe) bool {
	p := t.paths[reply.Peer]
	if p == nil || p.round == nil || p.round.id != reply.Round || !slices.Contains(p.round.tried, reply.To) {
		return false
	}
	p.round.answers[reply.To] = max(p.round.answers[reply.To], reply.MTU)
	return !p.session && reply.MTU == 0
}

var worstFirst = []api.PathState{api.Down, api.Relayed, api.Direct}

// Paths describes the paths that are watched, the worst first.
func (t *Table) Paths(now time.Time) (all []api.Path) {
	for _, p := range t.paths {
		if !p.watched(now) {
			continue
		}
		path := api.Path{To: p.peer.Name, State: api.Direct, Endpoint: p.endpoint, MTU: t.mtuOf(p)}
		relay := t.paths[p.endpoint.Addr()]
		switch {
		case p.misses >= missesToFail && (!p.session || now.Sub(p.heardAt) > silence*t.Patience):
			path = api.Path{To: path.To, State: api.Down}
		case !p.session && !p.answered:
			continue
		case relay != nil:
			path.State, path.Via, path.Endpoint = api.Relayed, relay.peer.Name, netip.AddrPort{}
		}
		all = append(all, path)
	}
	slices.SortFunc(all, func(a, b api.Path) int {
		return cmp.Or(slices.Index(worstFirst, a.State)-slices.Index(worstFirst, b.State), a.MTU-b.MTU, cmp.Compare(a.To, b.To))
	})
	return all
}
