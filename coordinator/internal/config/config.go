// Package config reads and writes what one coordinator keeps beside its store. What holds for the whole cluster is in
// the store.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"

	"drover.dev/drover/coordinator/internal/store"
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
	Member store.MemberID `json:"member"`
	Listen string         `json:"listen"`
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
	return cfg, nil
}
