// Package config reads and writes what one coordinator keeps beside its store. What holds for the whole cluster is in
// the store.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"sigs.k8s.io/yaml"

	"drover.dev/drover/coordinator/internal/peer"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Dir is a coordinator's data directory.
type Dir string

// DefaultDir is where the package's unit looks.
const DefaultDir Dir = "/var/lib/drover-coordinator"

// File is a file in the data directory.
type File string

// The files that `init` writes.
const (
	ConfigFile File = "config.yaml"
	SealKey    File = "seal.key"
	Kubeconfig File = "kubeconfig"
	CACert     File = "ca.crt"
	AdminFile  File = "admin.yaml"
)

// Path returns where a file is.
func (d Dir) Path(file File) string { return filepath.Join(string(d), string(file)) }

// Config is the content of config.yaml.
type Config struct {
	Member api.MemberID `json:"member"`
	// Group changes when a cluster is restored or recovered, so that members from before cannot overwrite it.
	Group  peer.Group `json:"group"`
	Listen string     `json:"listen"`
	// Servers are the URLs at which machines and operators reach this member, and Address is where the others do.
	Servers []string `json:"servers"`
	Address string   `json:"address"`
	// Packages is the directory of the agent's debs.
	Packages string `json:"packages"`
	// Mirror replaces "https:/" in the upstream addresses of node software.
	Mirror string `json:"mirror,omitempty"`
}

// Load reads config.yaml.
func (d Dir) Load() (Config, error) {
	var cfg Config
	data, err := os.ReadFile(d.Path(ConfigFile))
	if errors.Is(err, fs.ErrNotExist) {
		return cfg, fmt.Errorf("%s holds no coordinator: run `drover-coordinator init` first", d)
	}
	if err != nil {
		return cfg, err
	}
	if err := yaml.UnmarshalStrict(data, &cfg); err != nil {
		return cfg, fmt.Errorf("%s: %w", d.Path(ConfigFile), err)
	}
	if cfg.Member == "" || cfg.Group == "" || cfg.Listen == "" || cfg.Address == "" || len(cfg.Servers) == 0 {
		return cfg, fmt.Errorf("%s lacks one of member, group, listen, servers and address: put back what `init` or `join` wrote", d.Path(ConfigFile))
	}
	return cfg, nil
}

// Save writes config.yaml.
func (d Dir) Save(cfg Config) error {
	data, err := yaml.Marshal(cfg)
	if err != nil {
		return err
	}
	return d.Write(ConfigFile, data)
}

// Write replaces a file, whole or not at all.
func (d Dir) Write(file File, data []byte) error {
	return renameio.WriteFile(d.Path(file), data, 0o600, renameio.WithTempDir(string(d)))
}

// Store says how to open the member's store.
func (d Dir) Store(cfg Config, network store.Network) store.Config {
	return store.Config{Dir: string(d), ID: cfg.Member, Address: cfg.Address, Network: network}
}

// Key reads the seal key.
func (d Dir) Key() (*seal.Key, error) { return seal.ReadKey(d.Path(SealKey)) }
