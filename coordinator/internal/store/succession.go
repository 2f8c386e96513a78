package store

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/hashicorp/raft"
	"golang.org/x/sys/unix"

	"drover.dev/drover/pkg/wake"
)

// witness calls an election as soon as the leader's process has died, which its host tells by ending its connections and
// refusing new ones. A host that falls silent is left to Raft's timeout.
//
// Of the other voters, the first stands and the second tells it to, so that the vote is not split.
func (s *Store) witness(ctx context.Context, w wire) {
	hungUp, stop := wake.Listen(&w.stream.hungUp)
	defer stop()
	// called is the term whose end has been called. A second call would depose the winner.
	var called uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-hungUp:
		}
		term := s.raft.CurrentTerm()
		leader, known := s.Leader()
		rest := slices.DeleteFunc(s.Members(), func(m Member) bool { return !m.Voter || m.ID == leader.ID })
		if term == called || !known || len(rest) < 2 || rest[1].ID != s.id || !refuses(w.stream.Network, leader.Address) {
			continue
		}
		if still, _ := s.Leader(); still == leader {
			order := &raft.TimeoutNowRequest{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(s.id)}
			// If this fails, the timeout remains.
			if w.TimeoutNow(raft.ServerID(rest[0].ID), raft.ServerAddress(rest[0].Address), order, &raft.TimeoutNowResponse{}) == nil {
				called = term
			}
		}
	}
}

// refuses also counts a handshake that is cut short, as by a port that is closing or by a proxy with nothing behind it.
func refuses(network Network, address string) bool {
	conn, err := network.Dial(address, patience)
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) || errors.Is(err, io.EOF)
}
