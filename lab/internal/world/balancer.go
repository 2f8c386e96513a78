package world

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/internal/controlplane"
	"drover.dev/drover/lab/internal/internet"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/wake"
)

// balancer passes connections to a cloud's targets in turn. A target gets none until its port has answered once. After
// that it is never checked again and nothing is retried, so a machine that goes while it is a target costs requests.
type balancer struct {
	cloud *emulator.Cloud
	from  internet.Namespace
	port  uint16

	mu      sync.Mutex
	healthy map[int64]bool
	turn    int
}

// balance serves a cloud's load balancer on 127.0.0.1 until the lab ends.
func (w *World) balance(ctx context.Context, in remote.Balancing) (netip.AddrPort, error) {
	cloud, err := w.cloud(in.Cloud)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if w.machines == nil {
		return netip.AddrPort{}, errors.New("simulated machines take no traffic: start the lab without --simulated")
	}
	// It comes from a host on the internet, so that firewalls and address translation apply.
	outside, _ := w.machines.Internet.Lookup(controlplane.Host)
	b := &balancer{cloud: cloud, from: outside.Namespace, port: in.Port, healthy: map[int64]bool{}}
	ctx = context.WithoutCancel(ctx)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return netip.AddrPort{}, err
	}
	go wake.Loop(ctx, 200*time.Millisecond, b.check)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go b.forward(ctx, client)
		}
	}()
	return netip.ParseAddrPort(listener.Addr().String())
}

func (b *balancer) check(ctx context.Context) {
	for _, target := range b.cloud.Targets() {
		b.mu.Lock()
		healthy := b.healthy[target.ID]
		b.mu.Unlock()
		if healthy {
			continue
		}
		brief, cancel := context.WithTimeout(ctx, time.Second)
		probe, err := b.from.Dial(brief, netip.AddrPortFrom(target.Addresses.Public, b.port))
		if cancel(); err == nil {
			_ = probe.Close()
			b.mu.Lock()
			b.healthy[target.ID] = true
			b.mu.Unlock()
		}
	}
}

func (b *balancer) next() (netip.AddrPort, bool) {
	targets := b.cloud.Targets()
	b.mu.Lock()
	defer b.mu.Unlock()
	for range targets {
		if b.turn++; b.healthy[targets[b.turn%len(targets)].ID] {
			return netip.AddrPortFrom(targets[b.turn%len(targets)].Addresses.Public, b.port), true
		}
	}
	return netip.AddrPort{}, false
}

func (b *balancer) forward(ctx context.Context, client net.Conn) {
	defer client.Close()
	target, found := b.next()
	if !found {
		return
	}
	server, err := b.from.Dial(ctx, target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
