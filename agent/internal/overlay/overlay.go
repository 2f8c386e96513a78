// Package overlay puts the host on the WireGuard network.
//
// Nothing here is undone when the agent stops, so pods keep their network while it restarts.
package overlay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/agent/internal/hardware"
	"drover.dev/drover/agent/internal/units"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// Interface is the name of the WireGuard interface.
const Interface = "drover0"

const (
	// overhead is what WireGuard adds to a packet, over IPv6.
	overhead = 80
	// largestMTU fits GCP's 1,460 bytes, the smallest link among the clouds.
	largestMTU = 1460 - overhead
)

// Config is the wanted state of the overlay on this host.
type Config struct {
	Key     wgtypes.Key
	Desired *agentapi.Desired
	Peers   map[api.MachineName]agentapi.Peer
}

// Apply makes the interface, its peers, its routes and its address translation match, and returns the interface's MTU.
func Apply(ctx context.Context, cfg Config) (mtu int, err error) {
	link, err := ensureLink(ctx)
	if err != nil {
		return 0, err
	}
	if mtu, err = pickMTU(); err != nil {
		return 0, err
	}
	self := netip.PrefixFrom(cfg.Desired.OverlayIP, 32)
	if err := errors.Join(
		netlink.AddrReplace(link, &netlink.Addr{IPNet: ipNet(self)}), netlink.LinkSetMTU(link, mtu), netlink.LinkSetUp(link),
		sysctl("ipv4/ip_forward", "1"),
		// Replies from a tunnelled service come from an address that is otherwise routed outside the tunnel.
		sysctl("ipv4/conf/"+Interface+"/rp_filter", "2"),
	); err != nil {
		return 0, fmt.Errorf("set up %s: %w", Interface, err)
	}
	return mtu, errors.Join(applyDevice(cfg), applyRoutes(link, cfg), applyNAT(cfg.Desired))
}

func ensureLink(ctx context.Context) (netlink.Link, error) {
	if link, err := netlink.LinkByName(Interface); err == nil {
		return link, nil
	}
	err := netlink.LinkAdd(&netlink.Wireguard{LinkAttrs: netlink.LinkAttrs{Name: Interface}})
	if errors.Is(err, unix.EOPNOTSUPP) {
		// A unit of its own, so that the tunnel outlives the agent as the kernel's would.
		err = units.Run(ctx, units.WireGuard, true)
	}
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", Interface, err)
	}
	return netlink.LinkByName(Interface)
}

func pickMTU() (int, error) {
	index, err := hardware.Uplink()
	if err != nil || index == 0 {
		return largestMTU, err
	}
	uplink, err := netlink.LinkByIndex(index)
	if err != nil {
		return 0, err
	}
	return min(uplink.Attrs().MTU-overhead, largestMTU), nil
}

func sysctl(name, value string) error { return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0) }

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}
