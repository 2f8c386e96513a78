package overlay

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// clause is a part of an nftables rule.
type clause = []expr.Any

const (
	is    = expr.CmpOpEq
	isNot = expr.CmpOpNeq
)

// Offsets in the IPv4 and UDP headers.
const (
	sourceAddress, destinationAddress = 12, 16
	sourcePort, destinationPort       = 0, 2
)

func loadAddress(offset, register uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4}
}

func loadPort(offset uint32) expr.Any {
	return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: 2}
}

func masked(mask []byte, op expr.CmpOp, value []byte) clause {
	size := uint32(len(mask)) //nolint:gosec // a few bytes
	return clause{&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: size, Mask: mask, Xor: make([]byte, size)}, &expr.Cmp{Op: op, Register: 1, Data: value}}
}

func address(offset uint32, op expr.CmpOp, prefix netip.Prefix) clause {
	return append(clause{loadAddress(offset, 1)}, masked(net.CIDRMask(prefix.Bits(), 32), op, prefix.Addr().AsSlice())...)
}

func portBytes(port uint16) []byte { return binary.BigEndian.AppendUint16(nil, port) }

func transport(protocol byte) clause {
	return clause{&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, &expr.Cmp{Op: is, Register: 1, Data: []byte{protocol}}}
}

func fromUDPPort(port uint16) clause {
	return append(transport(unix.IPPROTO_UDP), loadPort(sourcePort), &expr.Cmp{Op: is, Register: 1, Data: portBytes(port)})
}

// The two ends of a packet's way through the host.
const (
	entry = expr.MetaKeyIIFNAME
	exit  = expr.MetaKeyOIFNAME
)

func tunnel(end expr.MetaKey, op expr.CmpOp) clause {
	name := make([]byte, unix.IFNAMSIZ)
	copy(name, Interface)
	return clause{&expr.Meta{Key: end, Register: 1}, &expr.Cmp{Op: op, Register: 1, Data: name}}
}

// translated is conntrack's status bit for a changed destination.
const translated = 1 << 5

func conntrack(key expr.CtKey, bits uint32, set bool) clause {
	op := is
	if set {
		op = isNot
	}
	return append(clause{&expr.Ct{Key: key, Register: 1}}, masked(binary.NativeEndian.AppendUint32(nil, bits), op, make([]byte, 4))...)
}

// uninvited matches a new connection that no Service, host port or relay has directed.
func uninvited() clause {
	return slices.Concat(conntrack(expr.CtKeySTATE, expr.CtStateBitNEW, true), conntrack(expr.CtKeySTATUS, translated, false))
}

// clampMSS makes TCP fit the route, also where the ICMP that says so is filtered.
func clampMSS() clause {
	const flags, syn, maxSegment = 13, 0x02, 2
	return slices.Concat(transport(unix.IPPROTO_TCP),
		clause{&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: flags, Len: 1}}, masked([]byte{syn}, isNot, []byte{0}),
		clause{
			&expr.Rt{Register: 1, Key: expr.RtTCPMSS},
			&expr.Byteorder{SourceRegister: 1, DestRegister: 1, Op: expr.ByteorderHton, Len: 2, Size: 2},
			&expr.Exthdr{SourceRegister: 1, Op: expr.ExthdrOpTcpopt, Type: maxSegment, Offset: 2, Len: 2},
		})
}
