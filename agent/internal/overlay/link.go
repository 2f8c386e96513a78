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

	"drover.dev/drover/agent/internal/hardware"
	"drover.dev/drover/agent/internal/paths"
	"drover.dev/drover/pkg/api"
)

// overhead is what WireGuard adds to a packet, over IPv6.
const overhead = 80

func ensureLink(ctx context.Context, startUserspace func(context.Context) error) (netlink.Link, error) {
	if link, err := netlink.LinkByName(Interface); err == nil {
		return link, nil
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name = Interface
	err := netlink.LinkAdd(&netlink.Wireguard{LinkAttrs: attrs})
	if errors.Is(err, unix.EOPNOTSUPP) {
		err = startUserspace(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", Interface, err)
	}
	return netlink.LinkByName(Interface)
}

func setUpLink(link netlink.Link, self netip.Addr, mtu int) error {
	if err := errors.Join(
		netlink.AddrReplace(link, &netlink.Addr{IPNet: ipNet(single(self))}), netlink.LinkSetMTU(link, mtu), netlink.LinkSetUp(link),
		// The kernel adds this with the address, and not again once it has been flushed.
		netlink.RouteReplace(&netlink.Route{
			LinkIndex: link.Attrs().Index, Dst: ipNet(single(self)), Src: self.AsSlice(),
			Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST, Protocol: unix.RTPROT_KERNEL,
		}),
		sysctl("ipv4/ip_forward", "1"),
		// Replies from a tunnelled service come from an address that is otherwise routed outside the tunnel.
		sysctl("ipv4/conf/"+Interface+"/rp_filter", "2"),
		sysctl("ipv4/conf/"+Interface+"/send_redirects", "0"),
	); err != nil {
		return fmt.Errorf("set up %s: %w", Interface, err)
	}
	return nil
}

// survey looks at the host's own network.
func survey(cfg Config) (paths.Host, error) {
	host := paths.Host{Network: cfg.Desired.Network, Sites: cfg.Desired.Sites, Coordinators: cfg.Coordinators, MTU: api.OverlayMTU}
	addresses, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return host, fmt.Errorf("list the addresses: %w", err)
	}
	for _, a := range addresses {
		if subnet := prefixOf(a.IPNet); subnet.Addr().IsGlobalUnicast() && !host.Network.Holds(subnet.Addr()) {
			host.Subnets = append(host.Subnets, subnet)
		}
	}
	index, err := hardware.Uplink()
	if err != nil || index == 0 {
		return host, err
	}
	uplink, err := netlink.LinkByIndex(index)
	if err != nil {
		return host, err
	}
	host.MTU = min(uplink.Attrs().MTU-overhead, host.MTU)
	return host, nil
}

func sysctl(name, value string) error { return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0) }

func single(a netip.Addr) netip.Prefix { return netip.PrefixFrom(a, a.BitLen()) }

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}

func prefixOf(n *net.IPNet) netip.Prefix {
	bits, _ := n.Mask.Size()
	return netip.PrefixFrom(hardware.Addr(n.IP), bits)
}
