package rig

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
)

// CaptureLog keeps all that coordinators log until the test ends, and returns how to read it. Call it before Run, in a
// test that is not parallel.
func CaptureLog(t *testing.T) (read func() string) {
	t.Helper()
	quiet()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	before := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug})))
	t.Cleanup(func() {
		slog.SetDefault(before)
		_ = file.Close()
	})
	return func() string {
		text, _ := os.ReadFile(file.Name()) // an empty log fails whoever looks for something in it
		return string(text)
	}
}
