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
)

func applyRoutes(link netlink.Link, cfg Config) error {
	route := func(to netip.Prefix, table int) error {
		return netlink.RouteReplace(&netlink.Route{
			LinkIndex: link.Attrs().Index, Dst: ipNet(to), Src: cfg.Desired.OverlayIP.AsSlice(), Scope: netlink.SCOPE_LINK, Table: table,
		})
	}
	// WireGuard picks the peer, so two routes serve any number of machines.
	err := errors.Join(route(cfg.Desired.Network.Overlay, unix.RT_TABLE_MAIN), route(cfg.Desired.Network.Pods, unix.RT_TABLE_MAIN),
		route(netip.PrefixFrom(netip.IPv4Unspecified(), 0), tunnelTable), applyRules(cfg))
	if err != nil {
		return fmt.Errorf("route through %s: %w", Interface, err)
	}
	return nil
}

// applyRules sends single TCP ports of a control-plane host through the tunnel. A route for its whole address would
// take the tunnel's own packets, and the coordinator's, along.
func applyRules(cfg Config) error {
	wanted := map[netip.AddrPort]bool{}
	for _, peer := range cfg.Peers {
		for _, service := range peer.Tunnelled {
			// Control-plane hosts reached each other before Drover, and must not come to depend on it.
			wanted[service] = cfg.Desired.Kubelet != nil
		}
	}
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
	for service, want := range wanted {
		if want {
			err = errors.Join(err, netlink.RuleAdd(ruleFor(service)))
		}
	}
	return err
}

func ruleFor(service netip.AddrPort) *netlink.Rule {
	rule := netlink.NewRule()
	rule.Priority, rule.Table, rule.IPProto = rulePriority, tunnelTable, unix.IPPROTO_TCP
	rule.Dst, rule.Dport = ipNet(netip.PrefixFrom(service.Addr(), 32)), netlink.NewRulePortRange(service.Port(), service.Port())
	return rule
}
