package internet

import (
	"context"
	"io"
	"net"
	"net/netip"
	"runtime"
	"time"

	"github.com/vishvananda/netns"
)

// Namespace names a network namespace that the lab made.
type Namespace string

// Path returns the namespace's file.
func (ns Namespace) Path() string { return "/run/netns/" + string(ns) }

// Within opens a socket inside a namespace. The socket stays there, whichever thread uses it later.
func Within[T any](ns Namespace, open func() (T, error)) (socket T, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Never unlocked, so that the thread ends here instead of carrying the namespace elsewhere.
		runtime.LockOSThread()
		var handle netns.NsHandle
		if handle, err = netns.GetFromPath(ns.Path()); err != nil {
			return
		}
		defer func() { _ = handle.Close() }()
		if err = netns.Set(handle); err == nil {
			socket, err = open()
		}
	}()
	<-done
	return socket, err
}

// Dial connects from a namespace.
func (ns Namespace) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	return Within(ns, func() (net.Conn, error) {
		return (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", to.String())
	})
}

// Listen listens in a namespace.
func (ns Namespace) Listen(ctx context.Context, at netip.AddrPort) (net.Listener, error) {
	return Within(ns, func() (net.Listener, error) { return new(net.ListenConfig).Listen(ctx, "tcp", at.String()) })
}

// Publish forwards a free port of 127.0.0.1 to an address as seen from a namespace, until ctx ends.
func (ns Namespace) Publish(ctx context.Context, to netip.AddrPort) (netip.AddrPort, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return netip.AddrPort{}, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			outside, err := listener.Accept()
			if err != nil {
				return
			}
			go ns.forward(ctx, outside, to)
		}
	}()
	return netip.ParseAddrPort(listener.Addr().String())
}

func (ns Namespace) forward(ctx context.Context, outside net.Conn, to netip.AddrPort) {
	defer outside.Close()
	inside, err := ns.Dial(ctx, to)
	if err != nil {
		return
	}
	go func() {
		defer inside.Close()
		_, _ = io.Copy(inside, outside)
	}()
	_, _ = io.Copy(outside, inside)
}
