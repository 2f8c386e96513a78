// Package internet is the network between real machines: a router in a namespace of its own, with no route out.
package internet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/internal/run"
)

// Gateway is the router's address, at which the lab's services listen too. Its range is set aside for benchmarks.
var Gateway = netip.MustParseAddr("198.18.0.1")

// privateRange is where Private servers get their own address.
const privateRange = "172.31.0.0/16"

// Router names the router's network namespace. The names are private to the lab's mount namespace.
const Router Namespace = "internet"

// Host is a machine's place on the network.
type Host struct {
	backend.Addresses
	Namespace Namespace
	spec      backend.Spec
	// behindNAT hosts share a network with nobody, and their Public address is their NAT's.
	behindNAT bool
}

// Internet connects hosts.
type Internet struct {
	addresses backend.Inert

	mu    sync.Mutex
	hosts map[string]Host
}

// New makes the router.
func New(ctx context.Context) (*Internet, error) {
	err := run.Script(ctx, `ip netns add $1
ip -n $1 link set lo up
ip -n $1 address add $2/32 dev lo
ip netns exec $1 sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'`, string(Router), Gateway.String())
	return &Internet{hosts: map[string]Host{}}, err
}

// Attach gives a server a network namespace with a link to the router.
func (n *Internet) Attach(ctx context.Context, spec backend.Spec) (Host, error) {
	addresses, _ := n.addresses.Start(ctx, spec) // only counts
	if !spec.Private {
		addresses.Private = netip.Addr{}
	}
	return n.attach(ctx, Host{Addresses: addresses, spec: spec})
}

// AttachBehindNAT is Attach for a host in an office. Its NAT lets no connection in, and picks a new port for each flow.
func (n *Internet) AttachBehindNAT(ctx context.Context, spec backend.Spec) (Host, error) {
	addresses, _ := n.addresses.Start(ctx, spec) // only counts
	public := addresses.Public.As4()
	addresses.Private = netip.AddrFrom4([4]byte{192, 168, public[2], public[3]})
	spec.Private, spec.Firewalled, spec.Open = false, true, nil
	return n.attach(ctx, Host{Addresses: addresses, spec: spec, behindNAT: true})
}

func (n *Internet) attach(ctx context.Context, host Host) (Host, error) {
	own := cmp.Or(host.Private, host.Public)
	host.Namespace = Namespace(fmt.Sprintf("h%x", host.Public.As4()))
	err := errors.Join(
		run.Input(ctx, fmt.Sprintf("netns add %[1]s\nlink add %[1]s netns %s type veth peer name eth0 netns %[1]s\n", host.Namespace, Router), "ip", "-batch", "-"),
		run.Input(ctx, fmt.Sprintf("link set %[1]s up\nroute add %s dev %[1]s src %[3]s\nroute replace %s dev %[1]s src %[3]s\n", host.Namespace, own, Gateway, host.Public),
			"ip", "-n", string(Router), "-batch", "-"),
		run.Input(ctx, fmt.Sprintf("link set lo up\nlink set eth0 up\naddress add %s/32 dev eth0\nroute add default via %s dev eth0 onlink\n", own, Gateway),
			"ip", "-n", string(host.Namespace), "-batch", "-"))
	if err != nil {
		return host, err
	}
	return host, n.edit(ctx, func() { n.hosts[host.spec.Name] = host })
}

// Detach removes a server's namespace.
func (n *Internet) Detach(ctx context.Context, name string) error {
	host, found := n.Lookup(name)
	if !found {
		return nil
	}
	return errors.Join(n.edit(ctx, func() { delete(n.hosts, name) }), run.Command(ctx, "ip", "netns", "delete", string(host.Namespace)))
}

// Lookup returns a server's place.
func (n *Internet) Lookup(name string) (Host, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	host, found := n.hosts[name]
	return host, found
}

// SetOpenings changes what a server's firewall lets in.
func (n *Internet) SetOpenings(ctx context.Context, name string, open []backend.Opening) error {
	return n.edit(ctx, func() {
		if host, found := n.hosts[name]; found {
			host.spec.Open = open
			n.hosts[name] = host
		}
	})
}

// edit changes the hosts, and then replaces the router's firewalls and address translation.
func (n *Internet) edit(ctx context.Context, change func()) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	var filter, inbound, outbound strings.Builder
	for _, name := range slices.Sorted(maps.Keys(n.hosts)) {
		h := n.hosts[name]
		if h.spec.Private {
			fmt.Fprintf(&inbound, "ip daddr %s dnat to %s\n", h.Public, h.Private)
			fmt.Fprintf(&outbound, "ip saddr %s ct original ip daddr != %s snat to %s\n", h.Private, privateRange, h.Public)
			fmt.Fprintf(&filter, "ct original ip daddr %s ip saddr != %s drop\n", h.Private, privateRange)
		}
		if h.behindNAT {
			fmt.Fprintf(&outbound, "ip saddr %s snat to %s fully-random\n", h.Private, h.Public)
		}
		for _, o := range h.spec.Open {
			from := cmp.Or(o.Source, netip.PrefixFrom(netip.IPv4Unspecified(), 0))
			if from.Addr().Is4() {
				fmt.Fprintf(&filter, "oifname %s ip saddr %s %s dport %d-%d accept\n", h.Namespace, from.Masked(), o.Protocol, o.From, o.To)
			}
		}
		if h.spec.Firewalled {
			fmt.Fprintf(&filter, "oifname %s drop\n", h.Namespace)
		}
	}
	return run.Input(ctx, fmt.Sprintf(ruleset, &filter, &inbound, &outbound), "ip", "netns", "exec", string(Router), "nft", "-f", "-")
}

const ruleset = `table ip clouds
delete table ip clouds
table ip clouds {
chain firewalls {
ct state established,related accept
%s}
chain forward { type filter hook forward priority 0; jump firewalls; }
chain output { type filter hook output priority 0; jump firewalls; }
chain inbound {
type nat hook prerouting priority -100;
%s}
chain own {
type nat hook output priority -100;
%[2]s}
chain outbound {
type nat hook postrouting priority 100;
%[3]s}
chain local {
type nat hook input priority 100;
%[3]s}
}
`
