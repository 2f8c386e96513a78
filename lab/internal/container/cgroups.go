package container

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Cgroup names the control group that holds a lab's machines.
func Cgroup(labDir string) string {
	sum := sha256.Sum256([]byte(labDir))
	return fmt.Sprintf("drover-lab-%x", sum[:4])
}

// RemoveCgroups removes a control group whose processes have been killed, with all below it, from every hierarchy.
func RemoveCgroups(ctx context.Context, group string) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
		roots, _ := filepath.Glob(filepath.Join("/sys/fs/cgroup/*", group))
		var dirs []string
		for _, root := range append(roots, filepath.Join("/sys/fs/cgroup", group)) {
			_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					dirs = append(dirs, path)
				}
				return nil
			})
		}
		last = nil
		for _, dir := range slices.Backward(dirs) {
			last = errors.Join(last, os.Remove(dir))
		}
		return last == nil, nil
	})
	return errors.Join(err, last)
}
