package overlay

import (
	"errors"
	"fmt"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl"

	"drover.dev/drover/agent/internal/paths"
)

// Health sums up the overlay from the device alone, so it needs neither the agent nor the coordinator.
func Health() (summary string, err error) {
	client, err := wgctrl.New()
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	device, err := client.Device(Interface)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", Interface, err)
	}
	var connected, relays, relaysUp int
	for _, peer := range device.Peers {
		up, relay := time.Since(peer.LastHandshakeTime) < paths.SessionLife, peer.PersistentKeepaliveInterval > 0
		if up {
			connected++
		}
		if relay {
			relays++
		}
		if up && relay {
			relaysUp++
		}
	}
	summary = fmt.Sprintf("%d of %d relays reachable, %d of %d peers in use", relaysUp, relays, connected, len(device.Peers))
	if relays > 0 && connected == 0 {
		return summary, fmt.Errorf("no peer answers: let UDP port %d out of this host, and in to the control plane", device.ListenPort)
	}
	return summary, nil
}
