// Package store keeps the coordinator's records in a Raft log.
//
// It knows nothing of what the records mean. A State never changes once it is handed out, so readers need no lock.
package store

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Revision orders States. Each commit raises it.
type Revision uint64

// State is every record at one moment.
type State struct {
	revision Revision
	tables   map[string]rows
}

// Revision tells this State from earlier and later ones, on any member.
func (s *State) Revision() Revision { return s.revision }

// Tables names the tables that have ever held a record.
func (s *State) Tables() []string { return slices.Sorted(maps.Keys(s.tables)) }

// rows are in the order of their keys. Most readers want them so, and a slice is the cheapest thing to copy for a write.
type rows []*row

func (r rows) find(key string) (at int, found bool) {
	return slices.BinarySearchFunc(r, key, func(r *row, key string) int { return strings.Compare(r.Key, key) })
}

type row struct {
	Key      string          `json:"key"`
	Revision Revision        `json:"revision"`
	Value    json.RawMessage `json:"value"`

	decodeOnce sync.Once
	decoded    any
}

func (s *State) row(table, key string) *row {
	t := s.tables[table]
	if at, found := t.find(key); found {
		return t[at]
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
	// copied names the tables that no longer share their rows with the State that the Tx began from.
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
	tables := make(map[string]rows, len(base.tables))
	maps.Copy(tables, base.tables)
	return &Tx{State: &State{revision: revision, tables: tables}, copied: map[string]bool{}}
}

func (tx *Tx) apply(c change) {
	table := tx.tables[c.Table]
	if !tx.copied[c.Table] {
		table = append(make(rows, 0, len(table)+1), table...)
	}
	switch at, found := table.find(c.Key); {
	case c.Value == nil && found:
		table = slices.Delete(table, at, at+1)
	case found:
		table[at] = &row{Key: c.Key, Revision: tx.revision, Value: c.Value}
	case c.Value != nil:
		table = slices.Insert(table, at, &row{Key: c.Key, Revision: tx.revision, Value: c.Value})
	}
	tx.tables[c.Table], tx.copied[c.Table], tx.changes = table, true, append(tx.changes, c)
}
