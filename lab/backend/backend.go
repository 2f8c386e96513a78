// Package backend says what the cloud emulators need in order to run a server.
package backend

import (
	"context"
	"net/http"
	"net/http/httptest"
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
	// Source is who may connect. The zero value is anybody.
	Source netip.Prefix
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
	// Metadata is the server's view of its cloud's metadata service, or nil.
	Metadata http.Handler
}

// MetadataTransport reaches the server's metadata service in process, whatever address a request names.
func (s Spec) MetadataTransport() http.RoundTripper {
	if s.Metadata == nil {
		return InProcess{http.NotFoundHandler()}
	}
	return InProcess{s.Metadata}
}

// InProcess is a transport that hands every request to a handler, and never dials. A caller that has died gets no reply.
type InProcess struct{ http.Handler }

// RoundTrip calls the handler.
func (p InProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	inbound := r.Clone(r.Context())
	if inbound.Body == nil {
		inbound.Body = http.NoBody
	}
	defer inbound.Body.Close()
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, inbound)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	response := recorder.Result()
	response.Request = r
	return response, nil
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
	// SetOpenings changes what a server's firewall lets in.
	SetOpenings(ctx context.Context, name string, open []Opening) error
	// Snapshot copies a server's disk as it is at one instant.
	Snapshot(ctx context.Context, name string, id SnapshotID) error
	// Restore is Start from a copy of a snapshot.
	Restore(ctx context.Context, spec Spec, id SnapshotID) (Addresses, error)
	// DeleteSnapshot succeeds if the snapshot is already gone.
	DeleteSnapshot(ctx context.Context, id SnapshotID) error
}

// SnapshotID names a snapshot among those of all clouds.
type SnapshotID string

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

// SetOpenings does nothing.
func (*Inert) SetOpenings(context.Context, string, []Opening) error { return nil }

// Snapshot does nothing.
func (*Inert) Snapshot(context.Context, string, SnapshotID) error { return nil }

// Restore is Start.
func (i *Inert) Restore(ctx context.Context, spec Spec, _ SnapshotID) (Addresses, error) {
	return i.Start(ctx, spec)
}

// DeleteSnapshot does nothing.
func (*Inert) DeleteSnapshot(context.Context, SnapshotID) error { return nil }

// Destroy does nothing.
func (*Inert) Destroy(context.Context, string) error { return nil }
