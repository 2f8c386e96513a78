// Package software installs a node's programs from the coordinator. Each is verified before it is put in place.
package software

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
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

const installedFile state.File[map[agentapi.Component]string] = "versions.json"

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
	if have, known := all[component]; err != nil || known && have == version {
		return false, err
	}
	programs, err := i.Source.Programs(ctx, component)
	if err != nil {
		return false, err
	}
	dir := i.Bin
	if component == agentapi.ComponentCNI {
		dir = i.CNIBin
	}
	paths := make([]string, len(programs))
	for n, program := range programs {
		paths[n] = filepath.Join(dir, filepath.Base(program.Name))
	}
	if err := errors.Join(i.State.Own(paths...), os.MkdirAll(dir, 0o755)); err != nil {
		return false, err
	}
	downloads, downloading := errgroup.WithContext(ctx)
	for n, program := range programs {
		if component != agentapi.ComponentCNI || i.State.Owns(paths[n]) {
			downloads.Go(func() error { return i.download(downloading, component, program, paths[n]) })
		}
	}
	if err := downloads.Wait(); err != nil {
		return false, fmt.Errorf("install %s: %w", component, err)
	}
	return true, i.record(component, version)
}

func (i *Installer) record(component agentapi.Component, version string) error {
	i.recording.Lock()
	defer i.recording.Unlock()
	all, found, err := installedFile.Load(i.State)
	if err != nil {
		return err
	}
	if !found {
		all = map[agentapi.Component]string{}
	}
	all[component] = version
	return installedFile.Save(i.State, all)
}

func (i *Installer) download(ctx context.Context, component agentapi.Component, program agentapi.Program, path string) error {
	body, err := i.Source.Download(ctx, component, program)
	if err != nil {
		return err
	}
	defer body.Close()
	return Save(body, program.SHA256, path)
}

// Save writes a download to its path, and only if it has the digest.
func Save(body io.Reader, digest, path string) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o755))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	hash := sha256.New()
	if _, err := io.CopyBuffer(io.MultiWriter(file, hash), body, make([]byte, 256<<10)); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != digest {
		return fmt.Errorf("%s has the checksum %s instead of %s", filepath.Base(path), got, digest)
	}
	return file.CloseAtomicallyReplace()
}
