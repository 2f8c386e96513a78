package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

// Table gives typed access to one kind of record. Its value is the name under which they are stored.
//
// What Get and All return is shared and must not be changed. An unchanged record keeps its pointer from State to State.
type Table[K ~string, V any] string

func decode[V any](r *row) *V {
	value := new(V)
	if err := json.Unmarshal(r.Value, value); err != nil {
		// Put wrote it from this very type, in a format version that was checked on the way in.
		panic(fmt.Sprintf("stored record %q does not match its type: %v", r.Key, err))
	}
	return value
}

func shared[V any](r *row) *V {
	r.decodeOnce.Do(func() { r.decoded = decode[V](r) })
	return r.decoded.(*V) //nolint:forcetypeassert // a table has one type
}

// Get returns a record, or nil.
func (t Table[K, V]) Get(s *State, key K) *V {
	if r := s.row(string(t), string(key)); r != nil {
		return shared[V](r)
	}
	return nil
}

// All returns the records in the order of their keys.
func (t Table[K, V]) All(s *State) []*V {
	sorted := s.tables[string(t)]
	values := make([]*V, len(sorted))
	for i, r := range sorted {
		values[i] = shared[V](r)
	}
	return values
}

// Len counts the records.
func (t Table[K, V]) Len(s *State) int { return len(s.tables[string(t)]) }

// Revision returns when a record last changed, or 0 if there is none.
func (t Table[K, V]) Revision(s *State, key K) Revision {
	if r := s.row(string(t), string(key)); r != nil {
		return r.Revision
	}
	return 0
}

// Put writes a record. Writing what is already there is no change.
func (t Table[K, V]) Put(tx *Tx, key K, value *V) {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("record %q cannot be stored: %v", key, err))
	}
	if old := tx.row(string(t), string(key)); old == nil || !bytes.Equal(old.Value, data) {
		tx.apply(change{Table: string(t), Key: string(key), Value: data})
	}
}

// Edit changes a private copy of a record and writes it back. It does nothing if there is no such record.
func (t Table[K, V]) Edit(tx *Tx, key K, edit func(*V)) {
	if r := tx.row(string(t), string(key)); r != nil {
		value := decode[V](r)
		edit(value)
		t.Put(tx, key, value)
	}
}

// Delete removes a record, if it is there.
func (t Table[K, V]) Delete(tx *Tx, key K) {
	if tx.row(string(t), string(key)) != nil {
		tx.apply(change{Table: string(t), Key: string(key)})
	}
}

// DeleteWhere removes the records that match.
func (t Table[K, V]) DeleteWhere(tx *Tx, match func(*V) bool) {
	for _, r := range slices.Clone(tx.tables[string(t)]) {
		if match(shared[V](r)) {
			tx.apply(change{Table: string(t), Key: r.Key})
		}
	}
}

// CopyMissing adds the records of a table that only another State has.
func (tx *Tx) CopyMissing(table string, from *State) {
	for _, r := range from.tables[table] {
		if tx.row(table, r.Key) == nil {
			tx.apply(change{Table: table, Key: r.Key, Value: r.Value})
		}
	}
}
