//go:build real

package overlay_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netns"
)

// within runs open on a thread of the namespace, which ends with it.
func (ns namespace) within(open func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		handle, err := netns.GetFromName(ns.name)
		if err == nil {
			err = errors.Join(netns.Set(handle), handle.Close())
		}
		if err == nil {
			err = open()
		}
		done <- err
	}()
	return <-done
}

// echo serves a TCP port that sends back what it gets.
func (ns namespace) echo(at netip.Addr) netip.AddrPort {
	ns.t.Helper()
	var listener net.Listener
	if err := ns.within(func() (err error) {
		listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(at, 0)))
		return err
	}); err != nil {
		ns.t.Fatal(err)
	}
	ns.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return netip.MustParseAddrPort(listener.Addr().String())
}

func (ns namespace) dial(to netip.AddrPort, timeout time.Duration) (conn net.Conn, err error) {
	err = ns.within(func() error {
		conn, err = (&net.Dialer{Timeout: timeout}).DialContext(ns.t.Context(), "tcp", to.String())
		return err
	})
	return conn, err
}

// transfer sends so many bytes to an echo, and reads them back.
func (ns namespace) transfer(to netip.AddrPort, size int) {
	ns.t.Helper()
	conn, err := ns.dial(to, longest())
	if err == nil {
		defer conn.Close()
		err = exchange(conn, size)
	}
	if err != nil {
		ns.t.Fatalf("%d bytes to %s and back: %v", size, to, err)
	}
}

func exchange(conn net.Conn, size int) error {
	go func() { _, _ = conn.Write(make([]byte, size)) }()
	deadlineErr := conn.SetDeadline(time.Now().Add(longest()))
	_, err := io.CopyN(io.Discard, conn, int64(size))
	return errors.Join(err, deadlineErr)
}

// cannotReach fails the test if a connection is made. A path that works connects at the first try.
func (ns namespace) cannotReach(to netip.AddrPort) {
	ns.t.Helper()
	conn, err := ns.dial(to, 5**patience)
	if err == nil {
		conn.Close()
		ns.t.Fatalf("%s can be reached", to)
	}
}

// stream keeps one connection busy. The function that it returns waits until that has carried more.
func (ns namespace) stream(to netip.AddrPort) (stillFlows func()) {
	ns.t.Helper()
	conn, err := ns.dial(to, longest())
	if err != nil {
		ns.t.Fatal(err)
	}
	ns.t.Cleanup(func() { _ = conn.Close() })
	var exchanges atomic.Int64
	go func() {
		for exchange(conn, 4000) == nil {
			exchanges.Add(1)
			time.Sleep(*patience / 10)
		}
	}()
	return func() {
		ns.t.Helper()
		before := exchanges.Load()
		eventually(ns.t, func() error {
			if exchanges.Load() < before+3 {
				return fmt.Errorf("the stream to %s has stopped", to)
			}
			return nil
		})
	}
}
