package world

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"drover.dev/drover/pkg/wake"
)

// partition carries the traffic between coordinators, and can hold back all that one of them sends and is sent. As on
// a real network, nobody is told, and what was held arrives late.
type partition struct {
	mu       sync.Mutex
	isolated *coordinator
	// owners remembers, for one isolation, whether the isolated process made a connection.
	owners map[net.Conn]bool
}

func (p *partition) isolate(c *coordinator) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isolated, p.owners = c, map[net.Conn]bool{}
}

func (p *partition) blocks(caller net.Conn, to *coordinator) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isolated == nil {
		return false
	}
	if _, known := p.owners[caller]; !known {
		p.owners[caller] = madeBy(p.isolated.process.Load().PID(), caller)
	}
	return p.owners[caller] != (to == p.isolated)
}

// madeBy reports whether a process holds the other end of a connection on loopback.
func madeBy(pid int, conn net.Conn) bool {
	// A process that has just ended holds nothing.
	proc, _ := procfs.NewProc(pid)
	fs, _ := procfs.NewDefaultFS()
	files, _ := proc.FileDescriptorTargets()
	sockets, _ := fs.NetTCP() //nolint:staticcheck // slow only with very many sockets
	from, to := netip.MustParseAddrPort(conn.RemoteAddr().String()), netip.MustParseAddrPort(conn.LocalAddr().String())
	for _, s := range sockets {
		if s.LocalPort == uint64(from.Port()) && s.RemPort == uint64(to.Port()) {
			return slices.Contains(files, fmt.Sprintf("socket:[%d]", s.Inode))
		}
	}
	return false
}

// relay returns an address that leads to a coordinator.
func (p *partition) relay(ctx context.Context, to *coordinator) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			go p.carry(ctx, caller, to)
		}
	}()
	return listener.Addr().String(), nil
}

func (p *partition) carry(ctx context.Context, caller net.Conn, to *coordinator) {
	defer caller.Close()
	member, err := new(net.Dialer).DialContext(ctx, "tcp", to.listen)
	if err != nil {
		return
	}
	defer member.Close()
	hold := func() {
		for p.blocks(caller, to) && wake.Sleep(ctx, 50*time.Millisecond) {
			continue
		}
	}
	ended := make(chan struct{}, 2)
	for _, way := range [][2]net.Conn{{caller, member}, {member, caller}} {
		go func() {
			_, _ = io.Copy(held{way[0], hold}, way[1]) // either end may be killed
			ended <- struct{}{}
		}()
	}
	<-ended
}

type held struct {
	io.Writer
	hold func()
}

func (h held) Write(data []byte) (int, error) {
	h.hold()
	return h.Writer.Write(data)
}
