// Package backend says what the cloud emulators need in order to run a server.
package backend

import (
	"context"
	"net/netip"
	"sync/atomic"

	"drover.dev/drover/pkg/api"
)

// Protocol is "tcp" or "udp".
type Protocol string

// Opening is a range of ports that a firewall lets in.
type Opening struct {
	Protocol Protocol
	From, To uint16
}

// Spec describes a server.
type Spec struct {
	Name       string
	InstanceID string
	Offer      api.Offer
	UserData   string
	// Firewalled servers take no new inbound traffic but Open.
	Firewalled bool
	Open       []Opening
	// Private servers see only a private address, which is translated to the public one.
	Private bool
}

// Addresses are a server's.
type Addresses struct {
	Public, Private netip.Addr
}

// Backend runs servers.
type Backend interface {
	// Start powers a server on, and does not wait for it to boot.
	Start(ctx context.Context, spec Spec) (Addresses, error)
	// PowerOff pulls the plug and keeps the disk.
	PowerOff(ctx context.Context, name string) error
	// Destroy succeeds if the server is already gone.
	Destroy(ctx context.Context, name string) error
}

// Inert is a Backend whose servers get an address and never boot.
type Inert struct {
	started atomic.Uint32
}

// Start hands out the next address of the range that is set aside for benchmarks.
func (i *Inert) Start(context.Context, Spec) (Addresses, error) {
	n := i.started.Add(1) + 10
	high, low := byte(n>>8), byte(n) //nolint:gosec // wrapping around is fine
	return Addresses{Public: netip.AddrFrom4([4]byte{198, 18, high, low}), Private: netip.AddrFrom4([4]byte{172, 31, high, low})}, nil
}

// PowerOff does nothing.
func (*Inert) PowerOff(context.Context, string) error { return nil }

// Destroy does nothing.
func (*Inert) Destroy(context.Context, string) error { return nil }
