package store

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"drover.dev/drover/pkg/wake"
)

// pooled is how many idle connections Raft keeps to each member.
const pooled = 3

// Network carries Raft's traffic. It hands over only connections whose other end is a member.
type Network interface {
	io.Closer
	Accept() (net.Conn, error)
	Dial(address string, timeout time.Duration) (net.Conn, error)
}

// stream is a Network as Raft wants it.
type stream struct {
	Network
	own address
	// hungUp is notified when a connection that another member made has ended.
	hungUp wake.Signal
}

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

func (s *stream) Addr() net.Addr { return s.own }

func (s *stream) Dial(to raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	return s.Network.Dial(string(to), timeout)
}

func (s *stream) Accept() (net.Conn, error) {
	conn, err := s.Network.Accept()
	if err != nil {
		return nil, err
	}
	return accepted{conn, &s.hungUp}, nil
}

type accepted struct {
	net.Conn
	closed *wake.Signal
}

func (c accepted) Close() error {
	defer c.closed.Notify()
	return c.Conn.Close()
}

// wire is Raft's transport over a Network. Raft tries the calls of an election once, on a pooled connection that is dead
// if its member has restarted, and then sits out a timeout. So here they go on until the pool is used up.
type wire struct {
	*raft.NetworkTransport
	stream *stream
}

func newWire(network Network, own string) wire {
	s := &stream{Network: network, own: address(own)}
	return wire{raft.NewNetworkTransportWithLogger(s, pooled, 5*time.Second, logger()), s}
}

func pastDeadConnections(call func() error) (err error) {
	for range pooled + 1 {
		if err = call(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}

func (w wire) RequestPreVote(id raft.ServerID, at raft.ServerAddress, in *raft.RequestPreVoteRequest, out *raft.RequestPreVoteResponse) error {
	return pastDeadConnections(func() error { return w.NetworkTransport.RequestPreVote(id, at, in, out) })
}

func (w wire) RequestVote(id raft.ServerID, at raft.ServerAddress, in *raft.RequestVoteRequest, out *raft.RequestVoteResponse) error {
	return pastDeadConnections(func() error { return w.NetworkTransport.RequestVote(id, at, in, out) })
}

func (w wire) TimeoutNow(id raft.ServerID, at raft.ServerAddress, in *raft.TimeoutNowRequest, out *raft.TimeoutNowResponse) error {
	return pastDeadConnections(func() error { return w.NetworkTransport.TimeoutNow(id, at, in, out) })
}
