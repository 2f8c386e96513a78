// Package files writes files so that a crash leaves the old content or the new, never a part.
package files

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Ensure gives a file this content, and reports whether that changed it.
func Ensure(path string, content []byte, mode fs.FileMode) (changed bool, err error) {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return false, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return false, err
	}
	return true, renameio.WriteFile(path, content, mode, renameio.WithTempDir(filepath.Dir(path)))
}
