package overlay

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/pkg/agentapi"
)

const (
	// keepalive is under the 30 s after which many NATs forget a UDP flow.
	keepalive = 25 * time.Second
	// working is how old a handshake can be on a live path: WireGuard renews it every two minutes.
	working = 3 * time.Minute
)

func applyDevice(cfg Config) error {
	client, err := wgctrl.New()
	if err != nil {
		return err
	}
	defer client.Close()
	device, err := client.Device(Interface)
	if err != nil {
		return fmt.Errorf("read %s: %w", Interface, err)
	}
	if err := client.ConfigureDevice(Interface, deviceChanges(device, cfg, time.Now())); err != nil {
		return fmt.Errorf("configure %s: %w", Interface, err)
	}
	return nil
}

func allowedIPs(peer agentapi.Peer) []string {
	prefixes := []string{netip.PrefixFrom(peer.OverlayIP, 32).String()}
	if peer.PodCIDR.IsValid() {
		prefixes = append(prefixes, peer.PodCIDR.String())
	}
	for _, service := range peer.Tunnelled {
		prefixes = append(prefixes, netip.PrefixFrom(service.Addr(), 32).String())
	}
	slices.Sort(prefixes)
	return slices.Compact(prefixes)
}

// deviceChanges returns the least that makes the device match. An endpoint that works is left alone.
func deviceChanges(device *wgtypes.Device, cfg Config, now time.Time) (changes wgtypes.Config) {
	if device.PrivateKey != cfg.Key {
		changes.PrivateKey = &cfg.Key
	}
	if port := int(cfg.Desired.Network.WireGuardPort); device.ListenPort != port {
		changes.ListenPort = &port
	}
	present := map[wgtypes.Key]wgtypes.Peer{}
	for _, peer := range device.Peers {
		present[peer.PublicKey] = peer
	}
	for _, peer := range cfg.Peers {
		key, err := wgtypes.ParseKey(string(peer.Key))
		if err != nil {
			continue
		}
		have := present[key]
		delete(present, key)
		change := wgtypes.PeerConfig{PublicKey: key, PersistentKeepaliveInterval: new(keepalive)}
		if want := net.UDPAddrFromAddrPort(peer.Endpoint); now.Sub(have.LastHandshakeTime) > working && have.Endpoint.String() != want.String() {
			change.Endpoint = want
		}
		var routed []string
		for _, prefix := range have.AllowedIPs {
			routed = append(routed, prefix.String())
		}
		if slices.Sort(routed); !slices.Equal(routed, allowedIPs(peer)) {
			change.ReplaceAllowedIPs = true
			for _, prefix := range allowedIPs(peer) {
				change.AllowedIPs = append(change.AllowedIPs, *ipNet(netip.MustParsePrefix(prefix)))
			}
		}
		if change.Endpoint != nil || change.ReplaceAllowedIPs {
			changes.Peers = append(changes.Peers, change)
		}
	}
	for key := range present {
		changes.Peers = append(changes.Peers, wgtypes.PeerConfig{PublicKey: key, Remove: true})
	}
	return changes
}
