package overlay

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"drover.dev/drover/agent/internal/hardware"
)

const (
	// tunnelTable sends whatever is looked up in it into the tunnel.
	tunnelTable = 51830
	// rulePriority comes just before the main table's.
	rulePriority = 32700
	// protocol marks the routes that are Drover's. No routing daemon is registered under it.
	protocol = 83
)

// destination identifies a route.
type destination struct {
	to    netip.Prefix
	table int
}

// routes returns the wanted routes with their MTUs. WireGuard picks the peer, so only a narrow path needs its own.
func (c Config) routes(mtus map[netip.Addr]int) map[destination]int {
	network := c.Desired.Network
	routes := map[destination]int{{network.Overlay, unix.RT_TABLE_MAIN}: 0, {netip.PrefixFrom(netip.IPv4Unspecified(), 0), tunnelTable}: 0}
	if c.podsRouted() {
		routes[destination{network.Pods, unix.RT_TABLE_MAIN}] = 0
	}
	for _, peer := range c.Peers {
		mtu, narrow := mtus[peer.OverlayIP]
		if !narrow {
			continue
		}
		for _, to := range c.ranges(&peer) {
			routes[destination{to, unix.RT_TABLE_MAIN}] = mtu
		}
		for _, service := range peer.Tunnelled {
			routes[destination{single(service.Addr()), tunnelTable}] = mtu
		}
	}
	return routes
}

func applyRoutes(link netlink.Link, cfg Config, mtus map[netip.Addr]int) error {
	ours := netlink.Route{LinkIndex: link.Attrs().Index, Protocol: protocol}
	present, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &ours, netlink.RT_FILTER_OIF|netlink.RT_FILTER_PROTOCOL|netlink.RT_FILTER_TABLE)
	wanted := cfg.routes(mtus)
	for _, route := range present {
		at := destination{prefixOf(route.Dst), route.Table}
		if mtu, keep := wanted[at]; !keep {
			err = errors.Join(err, netlink.RouteDel(&route))
		} else if mtu == route.MTU {
			delete(wanted, at)
		}
	}
	for at, mtu := range wanted {
		route := ours
		route.Dst, route.Table, route.MTU, route.Src, route.Scope = ipNet(at.to), at.table, mtu, cfg.Desired.OverlayIP.AsSlice(), netlink.SCOPE_LINK
		err = errors.Join(err, netlink.RouteReplace(&route))
	}
	if err := errors.Join(err, tunnelServices(cfg.services())); err != nil {
		return fmt.Errorf("route through %s: %w", Interface, err)
	}
	return nil
}

func (c Config) services() map[netip.AddrPort]bool {
	// Control-plane hosts reached each other before Drover, and must not come to depend on it.
	if c.Desired.Kubelet == nil {
		return nil
	}
	services := map[netip.AddrPort]bool{}
	for _, peer := range c.Peers {
		for _, service := range peer.Tunnelled {
			services[service] = true
		}
	}
	return services
}

// tunnelServices sends single TCP ports of a control-plane host through the tunnel. A route for its whole address would
// take the tunnel's own packets, and the coordinator's, along.
func tunnelServices(wanted map[netip.AddrPort]bool) error {
	rules, err := netlink.RuleListFiltered(netlink.FAMILY_V4, &netlink.Rule{Table: tunnelTable}, netlink.RT_FILTER_TABLE)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		if rule.Dst == nil || rule.Dport == nil {
			continue
		}
		service := netip.AddrPortFrom(hardware.Addr(rule.Dst.IP), rule.Dport.Start)
		if !wanted[service] {
			err = errors.Join(err, netlink.RuleDel(ruleFor(service)))
		}
		delete(wanted, service)
	}
	for service := range wanted {
		err = errors.Join(err, netlink.RuleAdd(ruleFor(service)))
	}
	return err
}

func ruleFor(service netip.AddrPort) *netlink.Rule {
	rule := netlink.NewRule()
	rule.Priority, rule.Table, rule.IPProto = rulePriority, tunnelTable, unix.IPPROTO_TCP
	rule.Dst, rule.Dport = ipNet(single(service.Addr())), netlink.NewRulePortRange(service.Port(), service.Port())
	return rule
}
