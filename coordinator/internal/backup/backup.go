// Package backup writes every record to one sealed file, and reads it back.
package backup

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const kind = "drover-backup"

// Header is a backup's first line, in the clear. The seal covers it too.
type Header struct {
	Kind    string        `json:"kind"`
	Format  int           `json:"format"`
	Cluster api.ClusterID `json:"cluster"`
	Taken   time.Time     `json:"taken"`
}

// Backup is a file that has been opened.
type Backup struct {
	Header
	State *store.State
}

// Write returns the file. All of it is sealed, because user scripts may hold secrets too.
func Write(s *store.State, key *seal.Key, now time.Time) ([]byte, error) {
	header, err := json.Marshal(Header{Kind: kind, Format: store.FormatVersion, Cluster: records.ClusterOf(s).ID, Taken: now.UTC()})
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(err, s.Encode(packer), packer.Close()); err != nil {
		return nil, err
	}
	return append(append(header, '\n'), key.Seal(seal.Purpose(header), packed.Bytes())...), nil
}

// Read opens a file. Nothing in it is unpacked before the seal has vouched for it.
func Read(file []byte, key *seal.Key) (b Backup, err error) {
	header, sealed, _ := bytes.Cut(file, []byte{'\n'})
	if json.Unmarshal(header, &b.Header) != nil || b.Kind != kind {
		return b, errors.New("this is not a backup: use a file that `drover backup` wrote")
	}
	if err := store.CheckFormat(b.Format); err != nil {
		return b, err
	}
	packed, err := key.Open(seal.Purpose(header), sealed)
	if err != nil {
		return b, fmt.Errorf("the backup of cluster %q is damaged or cut short, or the seal key is another cluster's: try another copy of either", b.Cluster)
	}
	var unpacker io.Reader
	if unpacker, err = gzip.NewReader(bytes.NewReader(packed)); err != nil {
		return b, err
	}
	b.State, err = store.Decode(unpacker)
	return b, err
}
