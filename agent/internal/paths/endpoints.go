package paths

import (
	"cmp"
	"encoding/binary"
	"math"
	"net/netip"
	"slices"

	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// Host is what this machine knows of its own place.
type Host struct {
	Network api.Network
	Sites   []agentapi.Site
	// MTU is the interface's.
	MTU int
	// Subnets are those that the host is on.
	Subnets []netip.Prefix
	// Coordinators are the addresses at which the host reaches the coordinator. A control plane that knows only its
	// private address is often found there.
	Coordinators []netip.Addr
}

// RelayPort is the UDP port of a relay's overlay address that stands for a machine, or 0 if none is left for it.
func RelayPort(n api.Network, machine netip.Addr) uint16 {
	number := func(a netip.Addr) int { return int(binary.BigEndian.Uint32(a.AsSlice())) }
	port := 1024 + number(machine) - number(n.Overlay.Addr())
	if port >= int(n.WireGuardPort) {
		port++
	}
	if port < 0 || port > math.MaxUint16 {
		return 0
	}
	return uint16(port)
}

// rank orders endpoints, the best first.
type rank int

const (
	private rank = iota
	public
	relayed
)

func (h *Host) rank(endpoint netip.AddrPort) rank {
	switch {
	case h.Network.Overlay.Contains(endpoint.Addr()):
		return relayed
	case api.IsPrivate(endpoint.Addr()):
		return private
	}
	return public
}

// mayReach keeps packets for private addresses off the internet, where providers take them for a scan.
func (h *Host) mayReach(peer *agentapi.Peer, a netip.Addr) bool {
	if !slices.ContainsFunc(h.Subnets, func(s netip.Prefix) bool { return s.Addr().Is4() == a.Is4() }) {
		return false
	}
	return !api.IsPrivate(a) || slices.ContainsFunc(h.Subnets, func(s netip.Prefix) bool { return s.Contains(a) }) ||
		slices.ContainsFunc(peer.Sites, func(s agentapi.Site) bool { return slices.Contains(h.Sites, s) })
}

// vouched returns the endpoint that does not rest on the peer's own word, if this host may reach it.
func (h *Host) vouched(peer *agentapi.Peer) (endpoint netip.AddrPort) {
	if peer.Endpoint.IsValid() && (h.mayReach(peer, peer.Endpoint.Addr()) || peer.Public && api.IsPrivate(peer.Endpoint.Addr())) {
		return peer.Endpoint
	}
	return endpoint
}

// doors returns where the coordinator answers, if the peer is a control-plane host.
func (h *Host) doors(peer *agentapi.Peer) (doors []netip.AddrPort) {
	if len(peer.Tunnelled) > 0 && !peer.Public {
		for _, a := range h.Coordinators {
			doors = append(doors, netip.AddrPortFrom(a, h.Network.WireGuardPort))
		}
	}
	return doors
}

// candidates returns the endpoints at which a peer might answer, the best first.
func (t *Table) candidates(p *path) (all []netip.AddrPort) {
	h, peer := &t.host, &p.peer
	found := []netip.AddrPort{p.endpoint, p.caller, h.vouched(peer)}
	for _, a := range peer.Addresses {
		if h.mayReach(peer, a) {
			found = append(found, netip.AddrPortFrom(a, h.Network.WireGuardPort))
		}
	}
	for _, endpoint := range slices.Concat(found, h.doors(peer), t.throughRelays(peer)) {
		if endpoint.IsValid() && !slices.Contains(all, endpoint) {
			all = append(all, endpoint)
		}
	}
	slices.SortStableFunc(all, func(a, b netip.AddrPort) int { return cmp.Compare(h.rank(a), h.rank(b)) })
	return all
}

func (t *Table) throughRelays(peer *agentapi.Peer) (endpoints []netip.AddrPort) {
	port := RelayPort(t.host.Network, peer.OverlayIP)
	for _, relay := range t.relays {
		if relay != peer.OverlayIP && port != 0 {
			endpoints = append(endpoints, netip.AddrPortFrom(relay, port))
		}
	}
	return endpoints
}

// resting returns the endpoint that is likeliest to carry a first packet, with nothing tried.
func (t *Table) resting(peer *agentapi.Peer) netip.AddrPort {
	vouched := t.host.vouched(peer)
	if vouched.IsValid() && (peer.Public || peer.Relay) {
		return vouched
	}
	// Without any, packets would wait unseen. The overlay's own first address is nobody's, and the attempt is counted.
	nowhere := netip.AddrPortFrom(t.host.Network.Overlay.Addr(), t.host.Network.WireGuardPort)
	return cmp.Or(append(slices.Concat(t.host.doors(peer), t.throughRelays(peer)), vouched, nowhere)...)
}
