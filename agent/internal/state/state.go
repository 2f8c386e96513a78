// Package state is what the agent keeps on disk: its keys, its identity, and the coordinator's last word.
package state

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/agent/internal/files"
	"drover.dev/drover/agent/internal/hardware"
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
	// TroublesFile holds what the running agent is failing at, for `drover-agent status`.
	TroublesFile File[string] = "troubles.json"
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

// Remove deletes the file, if it is there.
func (f File[T]) Remove(d Dir) error { return os.RemoveAll(d.Path(string(f))) }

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
	// Host is the one that enrolled.
	Host hardware.Fingerprint `json:"host"`
}

// Why a host cannot speak for a machine.
var (
	ErrNotJoined = errors.New("this host has not joined a cluster: run the command that `drover tokens create` prints")
	ErrOtherHost = errors.New("this disk is from another host")
)

// Connect returns the machine's identity, and a client that speaks for it. A copy of the disk gets no client, and must
// not use the keys either: with WireGuard's it would draw the original's traffic.
func (d Dir) Connect() (Identity, *agentapi.Client, error) {
	identity, enrolled, err := IdentityFile.Load(d)
	if err != nil || !enrolled {
		return identity, nil, cmp.Or(err, ErrNotJoined)
	}
	host, err := hardware.TakeFingerprint()
	if err != nil {
		return identity, nil, err
	}
	if host.Differs(identity.Host) {
		return identity, nil, fmt.Errorf("%w, machine %s, so nothing is started: enrol this one as a new node with `drover-agent join` and a new token, "+
			"or run `drover-agent claim` if the other host is gone for good", ErrOtherHost, identity.Name)
	}
	keys, keysErr := d.Keys()
	orders, _, ordersErr := OrdersFile.Load(d)
	if err := errors.Join(keysErr, ordersErr); err != nil {
		return identity, nil, err
	}
	certificate, err := tls.X509KeyPair(identity.Certificate, keys.TLS)
	if err != nil {
		return identity, nil, fmt.Errorf("the agent's certificate does not match its key: run `drover-agent uninstall --force`, and join again: %w", err)
	}
	client, err := agentapi.NewClient(orders.servers(identity.Servers), identity.CA, &certificate)
	return identity, client, err
}

// Orders are the coordinator's last word. With them a machine comes back after a reboot while the coordinator is down.
type Orders struct {
	Desired *agentapi.Desired                 `json:"desired"`
	Peers   map[api.MachineName]agentapi.Peer `json:"peers"`
}

// servers puts the addresses that worked at the join before those that the coordinator has told of since.
func (o Orders) servers(joined []string) []string {
	if o.Desired == nil {
		return joined
	}
	told := slices.DeleteFunc(slices.Clone(o.Desired.Servers), func(server string) bool { return slices.Contains(joined, server) })
	return slices.Concat(joined, told)
}
