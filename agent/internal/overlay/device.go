package overlay

import (
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/agent/internal/paths"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// keepalive is under the 30 s after which many NATs forget a UDP flow.
const keepalive = 25 * time.Second

func seenOn(device *wgtypes.Device) map[api.WireGuardKey]paths.Seen {
	seen := make(map[api.WireGuardKey]paths.Seen, len(device.Peers))
	for _, peer := range device.Peers {
		endpoint := peer.Endpoint.AddrPort()
		seen[api.WireGuardKey(peer.PublicKey.String())] = paths.Seen{
			Endpoint: netip.AddrPortFrom(endpoint.Addr().Unmap(), endpoint.Port()), Handshake: peer.LastHandshakeTime, Rx: peer.ReceiveBytes, Tx: peer.TransmitBytes,
		}
	}
	return seen
}

// ranges are what is routed to a peer, its tunnelled services apart.
func (c Config) ranges(peer *agentapi.Peer) []netip.Prefix {
	if peer.PodCIDR.IsValid() && c.podsRouted() {
		return []netip.Prefix{single(peer.OverlayIP), peer.PodCIDR}
	}
	return []netip.Prefix{single(peer.OverlayIP)}
}

func (c Config) allowedIPs(peer *agentapi.Peer) []netip.Prefix {
	prefixes := c.ranges(peer)
	for _, service := range peer.Tunnelled {
		prefixes = append(prefixes, single(service.Addr()))
	}
	slices.SortFunc(prefixes, netip.Prefix.Compare)
	return slices.Compact(prefixes)
}

// deviceChanges returns the least that makes the device match, or nil.
func deviceChanges(device *wgtypes.Device, cfg Config, moves map[netip.Addr]paths.Move) *wgtypes.Config {
	var changes wgtypes.Config
	if device.PublicKey != cfg.Key.PublicKey() {
		changes.PrivateKey = &cfg.Key
	}
	if port := int(cfg.Desired.Network.WireGuardPort); device.ListenPort != port {
		changes.ListenPort = &port
	}
	present := make(map[wgtypes.Key]*wgtypes.Peer, len(device.Peers))
	for i := range device.Peers {
		present[device.Peers[i].PublicKey] = &device.Peers[i]
	}
	for _, peer := range cfg.Peers {
		key, err := wgtypes.ParseKey(string(peer.Key))
		if err != nil {
			continue
		}
		var have wgtypes.Peer
		move := moves[peer.OverlayIP]
		if found := present[key]; found != nil && move.Restart {
			changes.Peers = append(changes.Peers, wgtypes.PeerConfig{PublicKey: key, Remove: true})
		} else if found != nil {
			have = *found
		}
		delete(present, key)
		if change, needed := cfg.peerChange(&peer, have, move.Endpoint); needed {
			change.PublicKey = key
			changes.Peers = append(changes.Peers, change)
		}
	}
	for key := range present {
		changes.Peers = append(changes.Peers, wgtypes.PeerConfig{PublicKey: key, Remove: true})
	}
	if changes.PrivateKey == nil && changes.ListenPort == nil && changes.Peers == nil {
		return nil
	}
	return &changes
}

func (c Config) peerChange(peer *agentapi.Peer, have wgtypes.Peer, endpoint netip.AddrPort) (change wgtypes.PeerConfig, needed bool) {
	if endpoint.IsValid() {
		change.Endpoint = net.UDPAddrFromAddrPort(endpoint)
	}
	// Only relays are kept alive. A path in use is held open by its probes.
	var interval time.Duration
	if peer.Relay {
		interval = keepalive
	}
	if have.PersistentKeepaliveInterval != interval {
		change.PersistentKeepaliveInterval = &interval
	}
	routed := make([]netip.Prefix, len(have.AllowedIPs))
	for i := range have.AllowedIPs {
		routed[i] = prefixOf(&have.AllowedIPs[i])
	}
	slices.SortFunc(routed, netip.Prefix.Compare)
	if allowed := c.allowedIPs(peer); !slices.Equal(routed, allowed) {
		// Adding alone leaves no moment at which the peer's packets are refused.
		change.ReplaceAllowedIPs = slices.ContainsFunc(routed, func(p netip.Prefix) bool { return !slices.Contains(allowed, p) })
		for _, prefix := range allowed {
			change.AllowedIPs = append(change.AllowedIPs, *ipNet(prefix))
		}
	}
	return change, change.Endpoint != nil || change.PersistentKeepaliveInterval != nil || change.AllowedIPs != nil
}
