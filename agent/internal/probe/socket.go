package probe

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/net/bpf"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

const udpHeader = 8

// Packet is a UDP payload, and the ends between which it travels.
type Packet struct {
	Data   []byte
	Remote netip.AddrPort
	// Local may be left out of a packet to send.
	Local netip.Addr
}

// Socket shares a UDP port with WireGuard.
type Socket struct {
	port uint16
	v4   *ipv4.PacketConn
	// v6 is nil on a kernel without IPv6.
	v6 *ipv6.PacketConn
}

// Listen passes each probe that arrives at a port to receive, until ctx ends. Data is valid during the call.
func Listen(ctx context.Context, port uint16, receive func(Packet)) (*Socket, error) {
	s := &Socket{port: port}
	conn, err := listenRaw(ctx, "ip4:17", unix.IPPROTO_IP, unix.IP_MTU_DISCOVER)
	if err == nil {
		s.v4 = ipv4.NewPacketConn(conn)
		err = errors.Join(s.v4.SetBPF(filter(bpf.LoadMemShift{}, port)), s.v4.SetControlMessage(ipv4.FlagDst, true))
	}
	if err == nil {
		if conn, err = listenRaw(ctx, "ip6:17", unix.IPPROTO_IPV6, unix.IPV6_MTU_DISCOVER); err == nil {
			s.v6 = ipv6.NewPacketConn(conn)
			err = errors.Join(s.v6.SetBPF(filter(bpf.LoadConstant{Dst: bpf.RegX}, port)), s.v6.SetControlMessage(ipv6.FlagDst, true), s.v6.SetChecksum(true, 6))
		}
	}
	if err != nil && !errors.Is(err, unix.EAFNOSUPPORT) {
		return nil, fmt.Errorf("open a raw socket for probes, which needs CAP_NET_RAW: %w", err)
	}
	go read(receive, func(buffer []byte) (int, net.Addr, net.IP, error) {
		n, control, from, err := s.v4.ReadFrom(buffer)
		if control == nil {
			return 0, nil, nil, err
		}
		return n, from, control.Dst, err
	})
	if s.v6 != nil {
		go read(receive, func(buffer []byte) (int, net.Addr, net.IP, error) {
			n, control, from, err := s.v6.ReadFrom(buffer)
			if control == nil {
				return 0, nil, nil, err
			}
			return n, from, control.Dst, err
		})
	}
	return s, nil
}

// listenRaw opens a socket whose packets are never fragmented, whatever the kernel believes of the path.
func listenRaw(ctx context.Context, network string, level, discovery int) (net.PacketConn, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		return errors.Join(raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), level, discovery, unix.IP_PMTUDISC_PROBE) }), err) //nolint:gosec // a descriptor
	}}
	conn, err := config.ListenPacket(ctx, network, "")
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// filter keeps the tunnel's own packets in the kernel. findUDP loads the offset of the UDP header.
func filter(findUDP bpf.Instruction, port uint16) []bpf.RawInstruction {
	program, _ := bpf.Assemble([]bpf.Instruction{ // constant but for the port
		findUDP,
		bpf.LoadIndirect{Off: 2, Size: 2},
		bpf.JumpIf{Val: uint32(port), SkipFalse: 3},
		bpf.LoadIndirect{Off: udpHeader, Size: 4},
		bpf.JumpIf{Val: magic, SkipFalse: 1},
		bpf.RetConstant{Val: 2048},
		bpf.RetConstant{},
	})
	return program
}

func read(receive func(Packet), next func([]byte) (n int, from net.Addr, to net.IP, err error)) {
	buffer := make([]byte, 2048)
	for {
		n, from, to, err := next(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		sender, ok := from.(*net.IPAddr)
		if err != nil || !ok || n < udpHeader {
			continue
		}
		remote, _ := netip.AddrFromSlice(sender.IP)
		local, _ := netip.AddrFromSlice(to)
		receive(Packet{Data: buffer[udpHeader:n], Remote: netip.AddrPortFrom(remote.Unmap(), binary.BigEndian.Uint16(buffer)), Local: local.Unmap()})
	}
}

// Send sends a packet. One that cannot be sent is as good as lost, so there is no error.
func (s *Socket) Send(p Packet) {
	// The checksum stays 0: IPv4 allows that, and for IPv6 the kernel fills it in.
	data, _ := binary.Append(nil, binary.BigEndian, [4]uint16{s.port, p.Remote.Port(), uint16(udpHeader + len(p.Data))}) //nolint:gosec // within an MTU
	data = append(data, p.Data...)
	to := &net.IPAddr{IP: p.Remote.Addr().AsSlice()}
	if p.Remote.Addr().Is4() {
		_, _ = s.v4.WriteTo(data, &ipv4.ControlMessage{Src: p.Local.AsSlice()}, to)
	} else if s.v6 != nil {
		_, _ = s.v6.WriteTo(data, &ipv6.ControlMessage{Src: p.Local.AsSlice()}, to)
	}
}
