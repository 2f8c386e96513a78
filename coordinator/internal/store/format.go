package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
)

// FormatVersion is carried by the log file, and by every entry, snapshot and backup. Raise it when a build stores what
// the build before it would misread or drop, and add a fixture.
const FormatVersion = 1

var (
	// ErrNewer refuses data that a later build wrote.
	ErrNewer = errors.New("upgrade drover-coordinator")
	// ErrCorrupt refuses data that is not what was written.
	ErrCorrupt = errors.New("the data is damaged")
)

// CheckFormat returns ErrNewer for a format that this build cannot read.
func CheckFormat(format int) error {
	if format > FormatVersion {
		return fmt.Errorf("the data is in format %d and this build reads up to %d: %w", format, FormatVersion, ErrNewer)
	}
	return nil
}

// decodeVersioned reads the format first, because a later format may not fit today's types.
func decodeVersioned[T any](data []byte) (value T, err error) {
	var head struct{ Format int }
	if err := json.Unmarshal(data, &head); err != nil || head.Format < 1 {
		return value, ErrCorrupt
	}
	if err := CheckFormat(head.Format); err != nil {
		return value, err
	}
	if json.Unmarshal(data, &value) != nil {
		return value, ErrCorrupt
	}
	return value, nil
}

// entry takes the records from revision Base to the next.
type entry struct {
	Format  int      `json:"format"`
	Base    Revision `json:"base"`
	Changes []change `json:"changes"`
}

// encode puts a checksum first, because the log file has none of its own.
func (e entry) encode() ([]byte, error) {
	data, err := json.Marshal(e)
	return append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data)), data...), err
}

func intact(entry []byte) bool {
	return len(entry) >= crc32.Size && binary.BigEndian.Uint32(entry) == crc32.ChecksumIEEE(entry[crc32.Size:])
}

func decodeEntry(data []byte) (entry, error) {
	if !intact(data) {
		return entry{}, ErrCorrupt
	}
	return decodeVersioned[entry](data[crc32.Size:])
}

type snapshot struct {
	Format   int             `json:"format"`
	Revision Revision        `json:"revision"`
	Tables   map[string]rows `json:"tables"`
}

// Encode writes every record, as a snapshot holds them.
func (s *State) Encode(w io.Writer) error {
	return json.NewEncoder(w).Encode(snapshot{Format: FormatVersion, Revision: s.revision, Tables: s.tables})
}

// Decode reads what Encode wrote.
func Decode(r io.Reader) (*State, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	in, err := decodeVersioned[snapshot](data)
	if err != nil {
		return nil, err
	}
	for _, table := range in.Tables {
		if slices.ContainsFunc(table, func(r *row) bool { return r == nil || r.Value == nil }) {
			return nil, ErrCorrupt
		}
		slices.SortFunc(table, func(a, b *row) int { return strings.Compare(a.Key, b.Key) })
	}
	return &State{revision: in.Revision, tables: in.Tables}, nil
}
