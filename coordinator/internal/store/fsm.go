package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"drover.dev/drover/pkg/wake"
)

// FormatVersion is carried by every log entry and snapshot.
const FormatVersion = 1

// errStale refuses changes that were decided on a State that is no longer the latest, as a deposed leader's would be.
var errStale = errors.New("the records changed while this write was being decided: try again")

type entry struct {
	Format  int      `json:"format"`
	Base    Revision `json:"base"`
	Changes []change `json:"changes"`
}

type snapshot struct {
	Format   int               `json:"format"`
	Revision Revision          `json:"revision"`
	Tables   map[string][]*row `json:"tables"`
}

func checkFormat(format int) error {
	if format > FormatVersion {
		return fmt.Errorf("the data is in format %d and this build reads up to %d: upgrade drover-coordinator", format, FormatVersion)
	}
	return nil
}

type fsm struct {
	state   atomic.Pointer[State]
	changed *wake.Signal
	// broken holds why an entry could not be applied. Going on without it would mean acting on wrong records.
	broken atomic.Pointer[error]
}

func (f *fsm) Apply(log *raft.Log) any {
	if err := f.broken.Load(); err != nil {
		return *err
	}
	var e entry
	if err := errors.Join(json.Unmarshal(log.Data, &e), checkFormat(e.Format)); err != nil {
		err = fmt.Errorf("log entry %d: %w", log.Index, err)
		f.broken.Store(&err)
		return err
	}
	if e.Base != f.state.Load().revision {
		return errStale
	}
	tx := begin(f.state.Load(), Revision(log.Index))
	for _, c := range e.Changes {
		tx.apply(c)
	}
	f.state.Store(tx.State)
	f.changed.Notify()
	return nil
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if err := f.broken.Load(); err != nil {
		return nil, *err
	}
	state := f.state.Load()
	s := &snapshot{Format: FormatVersion, Revision: state.revision, Tables: map[string][]*row{}}
	for name, table := range state.tables {
		s.Tables[name] = table.inOrder()
	}
	return s, nil
}

func (f *fsm) Restore(from io.ReadCloser) error {
	defer from.Close()
	var s snapshot
	if err := errors.Join(json.NewDecoder(from).Decode(&s), checkFormat(s.Format)); err != nil {
		return fmt.Errorf("snapshot: %w", err)
	}
	state := &State{revision: s.Revision, tables: map[string]*rows{}}
	for name, list := range s.Tables {
		state.tables[name] = &rows{byKey: make(map[string]*row, len(list))}
		for _, r := range list {
			state.tables[name].byKey[r.Key] = r
		}
	}
	f.state.Store(state)
	f.changed.Notify()
	return nil
}

func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	if err := json.NewEncoder(sink).Encode(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (*snapshot) Release() {}
