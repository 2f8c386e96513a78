package agentapi

import (
	"net/netip"

	"drover.dev/drover/pkg/api"
)

// Peer is another machine on the overlay.
type Peer struct {
	Name      api.MachineName  `json:"name"`
	Key       api.WireGuardKey `json:"key"`
	OverlayIP netip.Addr       `json:"overlayIP"`
	PodCIDR   netip.Prefix     `json:"podCIDR,omitzero"`
	// Endpoint is where the coordinator, the cloud or the operator has seen the peer. Public says that it takes packets
	// from anywhere.
	Endpoint netip.AddrPort `json:"endpoint,omitzero"`
	Public   bool           `json:"public,omitempty"`
	// Addresses are the peer's other addresses. They rest on its own word, so they are used only once it has answered there.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	Sites     []Site       `json:"sites,omitempty"`
	// Relay means that every machine keeps a tunnel to the peer open, and may reach others through it.
	Relay bool `json:"relay,omitempty"`
	// Tunnelled are TCP services on the peer's own address, such as the API server, that are reached through the tunnel.
	Tunnelled []netip.AddrPort `json:"tunnelled,omitempty"`
}

// Site names a network. Machines that share one may reach each other's private addresses.
type Site string

// PeerChanges turns one set of peers into the next.
type PeerChanges struct {
	// Reset means that Changed is the whole set.
	Reset   bool              `json:"reset,omitempty"`
	Changed []Peer            `json:"changed,omitempty"`
	Removed []api.MachineName `json:"removed,omitempty"`
}

// Empty reports whether there is nothing to apply.
func (c PeerChanges) Empty() bool { return !c.Reset && len(c.Changed) == 0 && len(c.Removed) == 0 }

// Apply changes a set of peers.
func (c PeerChanges) Apply(peers map[api.MachineName]Peer) {
	if c.Reset {
		clear(peers)
	}
	for _, name := range c.Removed {
		delete(peers, name)
	}
	for _, peer := range c.Changed {
		peers[peer.Name] = peer
	}
}
