package store

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// watch keeps s.term true to Raft's state.
func (s *Store) watch(ctx context.Context) {
	// One place is enough: whatever is dropped, the state is read after the notice that was kept.
	notices := make(chan raft.Observation, 1)
	s.raft.RegisterObserver(raft.NewObserver(notices, false, nil))
	var led uint64
	resign := func() {}
	for ctx.Err() == nil {
		term, leads := s.raft.CurrentTerm(), s.raft.State() == raft.Leader
		if !leads || term != led {
			resign()
		}
		var retry <-chan time.Time
		if leads && term != led {
			if s.raft.Barrier(commitTimeout).Error() == nil {
				led, resign = term, s.beginTerm(ctx)
			} else {
				retry = time.After(patience / 10)
			}
		}
		s.LeaderChanged.Notify()
		select {
		case <-ctx.Done():
		case <-notices:
		case <-retry:
		}
	}
}

func (s *Store) beginTerm(ctx context.Context) context.CancelFunc {
	term, end := context.WithCancel(ctx)
	s.term.Store(&term)
	return end
}

// Term returns a context that ends with this member's leadership, or nil unless it leads and has caught up.
func (s *Store) Term() context.Context {
	if term := s.term.Load(); term != nil && (*term).Err() == nil {
		return *term
	}
	return nil
}

// Leading reports whether this member leads and has caught up.
func (s *Store) Leading() bool { return s.Term() != nil }

// Leader returns who leads, as far as this member knows.
func (s *Store) Leader() (leader Member, known bool) {
	address, id := s.raft.LeaderWithID()
	return Member{ID: api.MemberID(id), Address: string(address), Voter: true}, id != ""
}

// CatchUp waits until this member leads, and State holds every write that has been acknowledged.
func (s *Store) CatchUp(ctx context.Context) error {
	changed, stop := wake.Listen(&s.LeaderChanged)
	defer stop()
	for !s.Leading() {
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.fsm.sound.Done():
			return context.Cause(s.fsm.sound)
		}
	}
	return nil
}

// StillLeader asks the group whether this member leads. After it, State holds every write that was acknowledged before
// it. Call it before destroying what has no record.
func (s *Store) StillLeader() error {
	term := s.Term()
	if term == nil || s.raft.VerifyLeader().Error() != nil || term.Err() != nil {
		return ErrNotLeader
	}
	return nil
}

// Lead calls act each time this member becomes the leader and has caught up. act's context ends with the leadership.
func (s *Store) Lead(ctx context.Context, act func(context.Context)) {
	for ctx.Err() == nil && s.CatchUp(ctx) == nil {
		if term := s.Term(); term != nil {
			leading, stop := context.WithCancel(ctx)
			forget := context.AfterFunc(term, stop)
			act(leading)
			<-leading.Done()
			forget()
			stop()
		}
	}
}
