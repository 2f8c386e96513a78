package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// ErrNotLeader is returned for a write on a member that does not lead. If it led when the write began, the write may
// have been committed all the same.
var ErrNotLeader = errors.New("this coordinator is not the leader")

const commitTimeout = 10 * time.Second

// batch is the writes that share one log entry: those decided while the entry before it was being committed.
type batch struct {
	state   *State
	changes []change
	// closed is set when the batch takes no more writes.
	closed bool
	done   chan struct{}
	err    error
}

func (b *batch) wait() error {
	if b == nil {
		return nil
	}
	<-b.done
	return b.err
}

type riderKey struct{}

// WithRider returns a context in which every Update that changes something also runs rider, in the same commit.
func WithRider(ctx context.Context, rider func(*Tx)) context.Context {
	return context.WithValue(ctx, riderKey{}, rider)
}

// Update runs decide on the latest records and commits its changes, all or none. decide must not wait for anything.
func (s *Store) Update(ctx context.Context, decide func(*Tx) error) error {
	finish, err := s.stage(ctx, decide)
	if finish != nil {
		// Even a refusal waits: it may rest on writes that are not yet committed.
		if err := finish(); err != nil {
			return err
		}
	}
	return err
}

// Decide is Update for a decision that has a result.
func (s *Store) Decide[T any](ctx context.Context, decide func(*Tx) (T, error)) (result T, err error) {
	err = s.Update(ctx, func(tx *Tx) (err error) {
		result, err = decide(tx)
		return err
	})
	return result, err
}

// stage adds a write to the open batch, and returns how to wait for its outcome.
func (s *Store) stage(ctx context.Context, decide func(*Tx) error) (finish func() error, _ error) {
	s.deciding.Lock()
	defer s.deciding.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.raft.State() != raft.Leader {
		return nil, ErrNotLeader
	}
	last, base := s.last, s.State()
	if last != nil {
		base = last.state
	}
	opens, revision := last == nil || last.closed, base.revision
	if opens {
		revision++
	}
	tx := begin(base, revision)
	if err := decide(tx); err != nil || len(tx.changes) == 0 {
		return last.wait, err
	}
	if rider, ok := ctx.Value(riderKey{}).(func(*Tx)); ok {
		rider(tx)
	}
	if !opens {
		last.state, last.changes = tx.State, append(last.changes, tx.changes...)
		return last.wait, nil
	}
	b := &batch{state: tx.State, changes: tx.changes, done: make(chan struct{})}
	s.last = b
	return func() error { return s.settle(b, last) }, nil
}

// settle commits a batch after the one that it builds on, and fails with it.
func (s *Store) settle(b, before *batch) error {
	b.err = before.wait()
	s.deciding.Lock()
	b.closed = true
	s.deciding.Unlock()
	if b.err == nil {
		b.err = s.commit(b)
	}
	s.deciding.Lock()
	if s.last == b {
		s.last = nil
	}
	s.deciding.Unlock()
	close(b.done)
	return b.err
}

func (s *Store) commit(b *batch) error {
	if err := s.Writable(); err != nil {
		return err
	}
	data, err := entry{Format: FormatVersion, Base: b.state.revision - 1, Changes: b.changes}.encode()
	if err != nil {
		return err
	}
	s.fsm.proposed.Store(&proposal{data: data, state: b.state})
	future := s.raft.Apply(data, commitTimeout)
	if err := future.Error(); err != nil {
		return explain(err)
	}
	err, _ = future.Response().(error)
	return err
}

// explain turns Raft's several ways of saying that this member does not lead into one.
func explain(err error) error {
	for _, deposed := range []error{raft.ErrNotLeader, raft.ErrLeadershipLost, raft.ErrLeadershipTransferInProgress, raft.ErrRaftShutdown} {
		if errors.Is(err, deposed) {
			return ErrNotLeader
		}
	}
	if err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}
