// Package store keeps the coordinator's records in a Raft log.
//
// It knows nothing of what the records mean. A State never changes once it is handed out, so readers need no lock.
package store

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
)

// Revision orders States. Each commit raises it.
type Revision uint64

// State is every record at one moment.
type State struct {
	revision Revision
	tables   map[string]*rows
}

// Revision tells this State from earlier and later ones, on any member.
func (s *State) Revision() Revision { return s.revision }

// Tables names the tables that have ever held a record.
func (s *State) Tables() []string { return slices.Sorted(maps.Keys(s.tables)) }

type rows struct {
	byKey map[string]*row

	sortOnce sync.Once
	sorted   []*row
}

type row struct {
	Key      string          `json:"key"`
	Revision Revision        `json:"revision"`
	Value    json.RawMessage `json:"value"`

	decodeOnce sync.Once
	decoded    any
}

func (r *rows) inOrder() []*row {
	if r == nil {
		return nil
	}
	r.sortOnce.Do(func() {
		for _, key := range slices.Sorted(maps.Keys(r.byKey)) {
			r.sorted = append(r.sorted, r.byKey[key])
		}
	})
	return r.sorted
}

func (s *State) row(table, key string) *row {
	if t := s.tables[table]; t != nil {
		return t.byKey[key]
	}
	return nil
}

// change writes one record, or deletes it when Value is nil.
type change struct {
	Table string          `json:"table"`
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Tx collects changes. Its State shows them as they are made.
type Tx struct {
	*State
	changes []change
	// copied names the tables that no longer share their map with the State that the Tx began from.
	copied map[string]bool
}

// Touched names the records that have been changed so far, each as table/key.
func (tx *Tx) Touched() []string {
	names := make([]string, len(tx.changes))
	for i, c := range tx.changes {
		names[i] = c.Table + "/" + c.Key
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func begin(base *State, revision Revision) *Tx {
	tables := make(map[string]*rows, len(base.tables))
	maps.Copy(tables, base.tables)
	return &Tx{State: &State{revision: revision, tables: tables}, copied: map[string]bool{}}
}

func (tx *Tx) apply(c change) {
	byKey := map[string]*row{}
	if old := tx.tables[c.Table]; old != nil {
		if byKey = old.byKey; !tx.copied[c.Table] {
			byKey = maps.Clone(byKey)
		}
	}
	tx.tables[c.Table], tx.copied[c.Table] = &rows{byKey: byKey}, true
	if c.Value == nil {
		delete(byKey, c.Key)
	} else {
		byKey[c.Key] = &row{Key: c.Key, Revision: tx.revision, Value: c.Value}
	}
	tx.changes = append(tx.changes, c)
}
