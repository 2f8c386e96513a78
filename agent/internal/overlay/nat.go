package overlay

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"drover.dev/drover/pkg/agentapi"
)

// Offsets in an IPv4 header.
const (
	source      = 12
	destination = 16
)

func address(offset uint32, op expr.CmpOp, prefix netip.Prefix) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: net.CIDRMask(prefix.Bits(), 32), Xor: make([]byte, 4)},
		&expr.Cmp{Op: op, Register: 1, Data: prefix.Addr().AsSlice()},
	}
}

func intoTunnel(op expr.CmpOp) []expr.Any {
	name := make([]byte, unix.IFNAMSIZ)
	copy(name, Interface)
	return []expr.Any{&expr.Meta{Key: expr.MetaKeyOIFNAME, Register: 1}, &expr.Cmp{Op: op, Register: 1, Data: name}}
}

// applyNAT replaces Drover's own table in one transaction, and touches no other.
func applyNAT(d *agentapi.Desired) error {
	conn, err := nftables.New()
	if err != nil {
		return err
	}
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "drover"})
	chain := conn.AddChain(&nftables.Chain{
		Table: table, Name: "postrouting", Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityNATSource,
	})
	conn.FlushChain(chain)
	masquerade := func(matches ...[]expr.Any) {
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: append(slices.Concat(matches...), &expr.Masq{})})
	}
	// Peers accept only our overlay address and our pods' as a source.
	masquerade(intoTunnel(expr.CmpOpEq), address(source, expr.CmpOpNeq, d.Network.Pods), address(source, expr.CmpOpNeq, d.Network.Overlay))
	if d.PodCIDR.IsValid() {
		masquerade(intoTunnel(expr.CmpOpNeq), address(source, expr.CmpOpEq, d.PodCIDR), address(destination, expr.CmpOpNeq, d.Network.Pods))
	}
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("set up masquerading with nftables: %w", err)
	}
	return nil
}
