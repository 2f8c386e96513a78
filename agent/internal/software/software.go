// Package software installs a node's programs from the coordinator. Each is verified before it is put in place.
package software

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/agentapi"
)

const installedFile state.File[map[agentapi.Component]installed] = "installed.json"

// installed records what was put on the host, so that nothing else is ever replaced or removed.
type installed struct {
	Version string   `json:"version"`
	Files   []string `json:"files"`
}

// source is what installing needs from the coordinator.
type source interface {
	Programs(ctx context.Context, component agentapi.Component) ([]agentapi.Program, error)
	Download(ctx context.Context, component agentapi.Component, program agentapi.Program) (io.ReadCloser, error)
}

// Installer installs components.
type Installer struct {
	Source source
	State  state.Dir
	// Bin is Drover's own directory. CNIBin is shared with others, so a plugin that is already there is kept.
	Bin, CNIBin string

	recording sync.Mutex
}

// Ensure installs a component unless that version is there, and reports whether it did.
func (i *Installer) Ensure(ctx context.Context, component agentapi.Component, version string) (changed bool, err error) {
	all, _, err := installedFile.Load(i.State)
	if have, known := all[component]; err != nil || known && have.Version == version {
		return false, err
	}
	programs, err := i.Source.Programs(ctx, component)
	if err != nil {
		return false, err
	}
	record := installed{Version: version, Files: all[component].Files}
	downloads, downloading := errgroup.WithContext(ctx)
	for _, program := range programs {
		path := filepath.Join(i.Bin, filepath.Base(program.Name))
		if component == agentapi.ComponentCNI {
			path = filepath.Join(i.CNIBin, filepath.Base(program.Name))
		}
		if _, err := os.Stat(path); err != nil {
			record.Files = append(record.Files, path)
		} else if component == agentapi.ComponentCNI {
			continue
		}
		downloads.Go(func() error { return i.download(downloading, component, program, path) })
	}
	if err := downloads.Wait(); err != nil {
		return false, fmt.Errorf("install %s: %w", component, err)
	}
	return true, i.record(component, record)
}

func (i *Installer) record(component agentapi.Component, record installed) error {
	i.recording.Lock()
	defer i.recording.Unlock()
	all, found, err := installedFile.Load(i.State)
	if err != nil {
		return err
	}
	if !found {
		all = map[agentapi.Component]installed{}
	}
	all[component] = record
	return installedFile.Save(i.State, all)
}

func (i *Installer) download(ctx context.Context, component agentapi.Component, program agentapi.Program, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	body, err := i.Source.Download(ctx, component, program)
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o755))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	hash := sha256.New()
	if _, err := io.CopyBuffer(io.MultiWriter(file, hash), body, make([]byte, 1<<20)); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != program.SHA256 {
		return fmt.Errorf("%s has the checksum %s instead of %s", program.Name, got, program.SHA256)
	}
	return file.CloseAtomicallyReplace()
}
