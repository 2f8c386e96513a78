package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"sigs.k8s.io/yaml"

	"drover.dev/drover/coordinator/internal/config"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

// contents lists a directory, less what a file system of its own starts with.
func contents(dir config.Dir) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(string(dir))
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "lost+found" }), err
}

// fill names the new member and runs write on its empty directory, which is left empty if that fails.
func (o *Options) fill(write func() error) error {
	if entries, err := contents(o.Dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and may hold the keys to running machines: use another --data-dir", o.Dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := o.resolveAddresses(); err != nil {
		return err
	}
	o.Member, o.Group = api.MemberID(records.RandomID(8)), newGroup()
	if err := os.MkdirAll(string(o.Dir), 0o700); err != nil {
		return err
	}
	// A directory that a kubelet or an operator has made is open to all.
	err := os.Chmod(string(o.Dir), 0o700)
	if err == nil {
		err = write()
	}
	if err != nil {
		leftovers, _ := contents(o.Dir)
		for _, entry := range leftovers {
			err = errors.Join(err, os.RemoveAll(filepath.Join(string(o.Dir), entry.Name())))
		}
	}
	return err
}

// create makes the store of a group of one, has seed make it usable, and writes the files beside it.
func (o *Options) create(ctx context.Context, key *seal.Key, kubeconfig []byte, from *store.State, seed func(*store.Store) (client.Config, error)) error {
	if err := store.Create(o.Dir.Store(o.Config, nil), from); err != nil {
		return err
	}
	return withStore(ctx, o.Dir, o.Config, func(s *store.Store) error {
		admin, err := seed(s)
		if err != nil {
			return err
		}
		data, err := yaml.Marshal(admin)
		return errors.Join(err, o.Dir.Write(config.AdminFile, data), o.Dir.Write(config.CACert, []byte(admin.CA)), o.save(key, kubeconfig))
	})
}

// save writes config.yaml last, because the service starts once that is there.
func (o *Options) save(key *seal.Key, kubeconfig []byte) error {
	return errors.Join(o.Dir.Write(config.SealKey, key.Text()), o.Dir.Write(config.Kubeconfig, kubeconfig), o.Dir.Save(o.Config))
}

// keepOwner gives what root has written to the user that the service runs as.
func keepOwner(dir config.Dir) error {
	info, err := os.Stat(string(dir))
	if err != nil {
		return err
	}
	owner, _ := info.Sys().(*syscall.Stat_t)
	root, err := os.OpenRoot(string(dir))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, root.Lchown(path, int(owner.Uid), int(owner.Gid)))
	})
}

// withStore opens the store of a group of one for as long as use takes.
func withStore(ctx context.Context, dir config.Dir, cfg config.Config, use func(*store.Store) error) (err error) {
	s, err := store.Open(dir.Store(cfg, nil))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.CatchUp(ctx); err != nil {
		return err
	}
	return use(s)
}
