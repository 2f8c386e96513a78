package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

func mountsBelow(dir string) (points []string, err error) {
	mounts, err := mountinfo.GetMounts(nil)
	for _, mount := range mounts {
		if strings.HasPrefix(mount.Mountpoint, dir+"/") {
			points = append(points, mount.Mountpoint)
		}
	}
	return points, err
}

// UnmountBelow detaches all that is mounted inside a directory, and fails if anything stays. What is mounted on the
// directory itself is the administrator's disk, and is left.
func UnmountBelow(dir string) error {
	dir, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	points, err := mountsBelow(dir)
	if err != nil {
		return err
	}
	// Unmounting inside a shared bind mount would also unmount the original. What fails here shows in the check below.
	for _, point := range points {
		_ = unix.Mount("", point, "", unix.MS_SLAVE|unix.MS_REC, "")
	}
	for _, point := range slices.Backward(points) {
		_ = unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	}
	if points, err = mountsBelow(dir); len(points) > 0 {
		return fmt.Errorf("%s is still mounted, so %s was left as it is: unmount it, and run this again", points[0], dir)
	}
	return err
}

// RemoveTree removes a file or directory, and never anything that is only mounted inside it. A directory that is a
// mount point or a link is emptied.
func RemoveTree(path string) error {
	if err := UnmountBelow(path); err != nil {
		return err
	}
	entries, _ := os.ReadDir(path) // a file has none
	for _, entry := range entries {
		if err := os.RemoveAll(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EBUSY) {
		return err
	}
	return nil
}
