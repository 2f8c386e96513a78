//go:build real

package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAFullDiskRefusesWritesAndHarmsNothing(t *testing.T) {
	cfg := Config{Dir: t.TempDir(), ID: "one", Address: "one"}
	must(t, unix.Mount("tmpfs", cfg.Dir, "tmpfs", 0, "size=48m"))
	t.Cleanup(func() { must(t, unix.Unmount(cfg.Dir, 0)) })
	must(t, Create(cfg, nil))
	filler := filepath.Join(cfg.Dir, "filler")
	refused := func(s *Store) {
		err := s.Update(t.Context(), func(tx *Tx) error {
			notes.Delete(tx, "before")
			return nil
		})
		if !errors.Is(err, ErrDiskFull) || notes.Get(s.State(), "before") == nil || s.StillLeader() != nil {
			t.Fatalf("Update = %v, want a refusal from a member that still reads and leads", err)
		}
	}
	session(t, cfg, func(s *Store) {
		note(t, s, "before", "kept")
		if err := os.WriteFile(filler, make([]byte, 48<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
		refused(s)
		must(t, os.Truncate(filler, 47<<20))
	})
	session(t, cfg, func(s *Store) {
		refused(s)
		must(t, os.Remove(filler))
		note(t, s, "after", "works")
	})
}
