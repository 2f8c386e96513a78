package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/internal/run"
)

// bootResult appears when cloud-init has finished.
const bootResult = "var/lib/cloud/data/result.json"

// DiskOf returns the directory that holds all that a machine has written. A machine boots from what it finds there.
func (f *Fleet) DiskOf(name string) string { return filepath.Join(f.dirOf(name), "disk") }

// CopyDisk copies a machine's disk to a directory that does not exist yet.
func (f *Fleet) CopyDisk(ctx context.Context, name, to string) error {
	return CopyDisk(ctx, f.DiskOf(name), to)
}

// CopyDisk copies a disk, with its overlay's whiteouts.
func CopyDisk(ctx context.Context, from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return run.Command(ctx, "cp", "--archive", "--reflink=auto", "--no-target-directory", from, to)
}

func (f *Fleet) mountDisk(spec backend.Spec, layers []string) error {
	dir := f.dirOf(spec.Name)
	for _, sub := range []string{"rootfs", "work", "disk/upper", "disk/containerd", "disk/drover-containerd", "disk/kubelet"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o755); err != nil {
			return err
		}
	}
	// A copied disk has its last boot's.
	if err := os.RemoveAll(filepath.Join(dir, "disk/upper", bootResult)); err != nil {
		return err
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s/disk/upper,workdir=%[2]s/work", strings.Join(layers, ":"), dir)
	if err := unix.Mount("overlay", f.Root(spec.Name), "overlay", 0, options); err != nil {
		return fmt.Errorf("mount the disk of %s: %w", spec.Name, err)
	}
	return errors.Join(writeFiles(f.Root(spec.Name), seed(spec)), writeFiles(filepath.Join(dir, "hardware"), hardware(spec.Offer)))
}
