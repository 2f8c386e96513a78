package overlay

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"drover.dev/drover/agent/internal/paths"
	"drover.dev/drover/pkg/api"
)

// ruleset is all that Drover's nftables table depends on.
type ruleset struct {
	network api.Network
	self    netip.Addr
	podCIDR netip.Prefix
	// relayed holds the addresses that this machine relays for, if it is a relay.
	relayed netip.Prefix
}

func rulesetOf(cfg Config) ruleset {
	d := cfg.Desired
	r := ruleset{network: d.Network, self: d.OverlayIP, podCIDR: d.PodCIDR}
	if !d.Relay {
		return r
	}
	// It grows by doubling, so that few new machines change it.
	r.relayed = netip.PrefixFrom(d.Network.Overlay.Addr(), 24)
	for _, peer := range cfg.Peers {
		for !r.relayed.Contains(peer.OverlayIP) && r.relayed.Bits() > max(d.Network.Overlay.Bits(), 16) {
			r.relayed = netip.PrefixFrom(r.relayed.Addr(), r.relayed.Bits()-1)
		}
	}
	return r
}

func ourTable() *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "drover"}
}

// applyRules replaces Drover's own table in one transaction if it is out of date or has been flushed, and touches no other.
func (o *Overlay) applyRules() error {
	wanted := rulesetOf(o.cfg)
	// A large relay's maps do not fit the default buffers.
	conn, err := nftables.New(nftables.WithSockOptions(func(c *netlink.Conn) error { return errors.Join(c.SetWriteBuffer(8<<20), c.SetReadBuffer(8<<20)) }))
	if err != nil {
		return err
	}
	table := ourTable()
	if rules, err := conn.GetRules(table, &nftables.Chain{Name: "postrouting"}); err == nil && len(rules) > 0 && wanted == o.ruleset {
		return nil
	}
	conn.DelTable(conn.AddTable(table))
	if err := wanted.write(conn, conn.AddTable(table)); err != nil {
		return err
	}
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("set up the nftables table %s: %w", table.Name, err)
	}
	o.ruleset = wanted
	return nil
}

type addRule func(...clause)

func (r ruleset) write(conn *nftables.Conn, table *nftables.Table) error {
	chain := func(name string, kind nftables.ChainType, hook *nftables.ChainHook, priority nftables.ChainPriority) addRule {
		c := conn.AddChain(&nftables.Chain{Table: table, Name: name, Type: kind, Hooknum: hook, Priority: &priority})
		return func(clauses ...clause) {
			conn.AddRule(&nftables.Rule{Table: table, Chain: c, Exprs: slices.Concat(clauses...)})
		}
	}
	input := chain("input", nftables.ChainTypeFilter, nftables.ChainHookInput, *nftables.ChainPriorityFilter)
	forward := chain("forward", nftables.ChainTypeFilter, nftables.ChainHookForward, *nftables.ChainPriorityMangle)
	// After kube-proxy's and portmap's, whose choices stand.
	postrouting := chain("postrouting", nftables.ChainTypeNAT, nftables.ChainHookPostrouting, *nftables.ChainPriorityNATSource+1)
	drop, masquerade, pods := clause{&expr.Verdict{Kind: expr.VerdictDrop}}, clause{&expr.Masq{}}, r.network.Pods

	toRelay := slices.Concat(tunnel(entry, is), address(sourceAddress, is, r.network.Overlay), fromUDPPort(r.network.WireGuardPort))
	// Conntrack would remember such a packet as a local one, and go on doing so once this machine is a relay.
	input(toRelay, drop)
	if r.relayed.IsValid() {
		prerouting := chain("prerouting", nftables.ChainTypeNAT, nftables.ChainHookPrerouting, *nftables.ChainPriorityNATDest-1)
		if err := r.writeRelay(conn, table, toRelay, prerouting, postrouting); err != nil {
			return err
		}
	}
	forward(tunnel(exit, is), clampMSS())
	forward(tunnel(entry, is), clampMSS())

	// Peers accept only our overlay address and our pods' as a source.
	foreign := slices.Concat(tunnel(exit, is), address(sourceAddress, isNot, r.network.Overlay))
	if r.network.CNI != api.BuiltInCNI {
		postrouting(foreign, masquerade)
		return nil
	}
	postrouting(foreign, address(sourceAddress, isNot, pods), masquerade)
	// Forwarding is on for pods. It must not make the host a router between the overlay and its own network.
	forward(tunnel(entry, is), address(destinationAddress, isNot, pods), uninvited(), drop)
	forward(tunnel(exit, is), address(sourceAddress, isNot, pods), uninvited(), drop)
	if r.podCIDR.IsValid() {
		postrouting(tunnel(exit, isNot), address(sourceAddress, is, r.podCIDR), address(destinationAddress, isNot, pods), masquerade)
	}
	return nil
}

// writeRelay passes WireGuard packets between two machines without reading them. Each machine has a port of the
// relay's overlay address: a packet from A to B's port leaves for B from A's port, so B's replies find their way back.
func (r ruleset) writeRelay(conn *nftables.Conn, table *nftables.Table, toRelay clause, prerouting, postrouting addRule) error {
	machines := &nftables.Set{Table: table, Name: "relay-machines", IsMap: true, KeyType: nftables.TypeInetService, DataType: nftables.TypeIPAddr}
	ports := &nftables.Set{Table: table, Name: "relay-ports", IsMap: true, KeyType: nftables.TypeIPAddr, DataType: nftables.TypeInetService}
	var byPort, byMachine []nftables.SetElement
	for a := r.relayed.Addr().Next(); r.relayed.Contains(a); a = a.Next() {
		if port := paths.RelayPort(r.network, a); port != 0 {
			byPort = append(byPort, nftables.SetElement{Key: portBytes(port), Val: a.AsSlice()})
			byMachine = append(byMachine, nftables.SetElement{Key: a.AsSlice(), Val: portBytes(port)})
		}
	}
	err := errors.Join(addMap(conn, machines, byPort), addMap(conn, ports, byMachine))
	lookUp := func(set *nftables.Set, register uint32) expr.Any {
		return &expr.Lookup{SourceRegister: register, DestRegister: register, IsDestRegSet: true, SetName: set.Name, SetID: set.ID}
	}
	translate := func(kind expr.NATType) expr.Any {
		return &expr.NAT{Type: kind, Family: unix.NFPROTO_IPV4, RegAddrMin: 1, RegProtoMin: 2}
	}
	prerouting(toRelay, address(destinationAddress, is, single(r.self)), clause{
		loadPort(destinationPort), lookUp(machines, 1), &expr.Immediate{Register: 2, Data: portBytes(r.network.WireGuardPort)}, translate(expr.NATTypeDestNAT),
	})
	postrouting(toRelay, tunnel(exit, is), clause{
		&expr.Immediate{Register: 1, Data: r.self.AsSlice()}, loadAddress(sourceAddress, 2), lookUp(ports, 2), translate(expr.NATTypeSourceNAT),
	})
	return err
}

func addMap(conn *nftables.Conn, set *nftables.Set, elements []nftables.SetElement) error {
	err := conn.AddSet(set, nil)
	// One netlink attribute holds 64 KiB.
	for chunk := range slices.Chunk(elements, 1024) {
		err = errors.Join(err, conn.SetAddElements(set, chunk))
	}
	return err
}
