package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// errStale refuses changes that were decided on a State that is no longer the latest, as a deposed leader's would be.
var errStale = fmt.Errorf("%w: the records changed while this write was being decided", ErrNotLeader)

// proposal is an entry that this member wrote, and the State that it leads to.
type proposal struct {
	data  []byte
	state *State
}

type fsm struct {
	state    atomic.Pointer[State]
	proposed atomic.Pointer[proposal]
	notify   func()
	// sound ends when an entry cannot be applied. Going on without it would mean acting on wrong records.
	sound context.Context
	fail  context.CancelCauseFunc
}

func newFSM(notify func()) *fsm {
	f := &fsm{notify: notify}
	f.sound, f.fail = context.WithCancelCause(context.Background())
	f.state.Store(&State{})
	return f
}

func (f *fsm) publish(s *State) {
	f.state.Store(s)
	f.notify()
}

func (f *fsm) Apply(log *raft.Log) any {
	if err := context.Cause(f.sound); err != nil {
		return err
	}
	current := f.state.Load()
	// Taking over the State that was decided on keeps each record's pointer, which later decisions already hold.
	if p := f.proposed.Load(); p != nil && p.state.revision == current.revision+1 && bytes.Equal(p.data, log.Data) {
		f.publish(p.state)
		return nil
	}
	e, err := decodeEntry(log.Data)
	if err != nil {
		f.fail(fmt.Errorf("log entry %d: %w", log.Index, err))
		return context.Cause(f.sound)
	}
	if e.Base != current.revision {
		return errStale
	}
	tx := begin(current, e.Base+1)
	for _, c := range e.Changes {
		tx.apply(c)
	}
	f.publish(tx.State)
	return nil
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	return persister{f.state.Load()}, context.Cause(f.sound)
}

func (f *fsm) Restore(from io.ReadCloser) error {
	defer from.Close()
	state, err := Decode(from)
	if errors.Is(err, ErrNewer) {
		f.fail(fmt.Errorf("snapshot: %w", err))
	}
	if err != nil {
		return fmt.Errorf("snapshot: %w", err)
	}
	f.publish(state)
	return nil
}

type persister struct{ *State }

func (p persister) Persist(sink raft.SnapshotSink) error {
	if err := p.Encode(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (persister) Release() {}
