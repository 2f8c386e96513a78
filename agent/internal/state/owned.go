package state

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"drover.dev/drover/agent/internal/files"
)

// ownedFile lists what the agent has put on the host, a path a line, so that the package's purge script can read it too.
const ownedFile = "owned"

// owning keeps two installs from losing each other's entries.
var owning sync.Mutex

// Owned returns the files and directories that uninstalling may remove.
func (d Dir) Owned() ([]string, error) {
	text, err := os.ReadFile(d.Path(ownedFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(text)), err
}

// Owns reports whether a path is among the Owned.
func (d Dir) Owns(path string) bool {
	owned, _ := d.Owned() // what cannot be shown to be ours is not
	return slices.Contains(owned, path)
}

// Vacant reports whether nothing is at a path but, at most, an empty directory or an empty file system.
func Vacant(path string) bool {
	entries, err := os.ReadDir(path)
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "lost+found" })
	return errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0
}

// Own records paths that the agent is about to create. One that holds something already stays somebody else's.
func (d Dir) Own(paths ...string) error {
	owning.Lock()
	defer owning.Unlock()
	owned, err := d.Owned()
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, path := range paths {
		if !slices.Contains(owned, path) && Vacant(path) {
			owned = append(owned, path)
		}
	}
	for _, path := range owned {
		text.WriteString(path + "\n")
	}
	_, err = files.Ensure(d.Path(ownedFile), []byte(text.String()), 0o600)
	return err
}
