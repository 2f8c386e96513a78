// Package state is what the agent keeps on disk: its keys, its identity, and the coordinator's last word.
package state

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/agent/internal/files"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
)

// format is carried by every file, so that a later agent can tell what it reads.
const format = 1

// Dir is the agent's state directory.
type Dir string

// DefaultDir is where the package's units look.
const DefaultDir Dir = "/var/lib/drover-agent"

// Path returns where a file is.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// File is a JSON file that holds a T.
type File[T any] string

// The agent's own files.
const (
	KeysFile     File[Keys]     = "keys.json"
	IdentityFile File[Identity] = "identity.json"
	OrdersFile   File[Orders]   = "orders.json"
)

type envelope[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

// Load reads the file, and reports whether it was there.
func (f File[T]) Load(d Dir) (value T, found bool, err error) {
	data, err := os.ReadFile(d.Path(string(f)))
	if errors.Is(err, fs.ErrNotExist) {
		return value, false, nil
	}
	if err != nil {
		return value, false, err
	}
	var e envelope[T]
	if err = json.Unmarshal(data, &e); e.Format > format {
		err = fmt.Errorf("it is in format %d and this agent reads up to %d: upgrade drover-agent", e.Format, format)
	}
	if err != nil {
		return value, false, fmt.Errorf("%s: %w", d.Path(string(f)), err)
	}
	return e.Data, true, nil
}

// Save replaces the file.
func (f File[T]) Save(d Dir, value T) error {
	data, err := json.Marshal(envelope[T]{Format: format, Data: value})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	_, err = files.Ensure(d.Path(string(f)), data, 0o600)
	return err
}

// Keys are made on the machine and never leave it.
type Keys struct {
	TLS       []byte      `json:"tls"`
	WireGuard wgtypes.Key `json:"wireGuard"`
}

// Keys returns the machine's keys, making them first if need be. They are saved before they are used, so that a join
// that is run again is the same machine.
func (d Dir) Keys() (Keys, error) {
	keys, found, err := KeysFile.Load(d)
	if found || err != nil {
		return keys, err
	}
	if keys.TLS, err = certs.NewKey(); err != nil {
		return keys, err
	}
	if keys.WireGuard, err = wgtypes.GeneratePrivateKey(); err != nil {
		return keys, err
	}
	return keys, KeysFile.Save(d, keys)
}

// Identity is who the machine is, and to whom it answers.
type Identity struct {
	agentapi.Enrolled
	Servers []string `json:"servers"`
	CA      []byte   `json:"ca"`
}

// Client returns a connection that speaks for the machine.
func (i Identity) Client(keys Keys) (*agentapi.Client, error) {
	certificate, err := tls.X509KeyPair(i.Certificate, keys.TLS)
	if err != nil {
		return nil, fmt.Errorf("the agent's certificate does not match its key: %w", err)
	}
	return agentapi.NewClient(i.Servers, i.CA, &certificate)
}

// Orders are the coordinator's last word. With them a machine comes back after a reboot while the coordinator is down.
type Orders struct {
	Desired *agentapi.Desired                 `json:"desired"`
	Peers   map[api.MachineName]agentapi.Peer `json:"peers"`
}
