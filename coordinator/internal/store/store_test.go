package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/raft"
)

const notes Table[string, string] = "notes"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func created(t *testing.T) Config {
	t.Helper()
	cfg := Config{Dir: t.TempDir(), ID: "one", Address: "one"}
	must(t, Create(cfg, nil))
	return cfg
}

// session opens a store, uses it and closes it.
func session(t *testing.T, cfg Config, use func(*Store)) {
	t.Helper()
	s, err := Open(cfg)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	must(t, s.CatchUp(t.Context()))
	use(s)
}

func note(t *testing.T, s *Store, key, text string) {
	t.Helper()
	must(t, s.Update(t.Context(), func(tx *Tx) error {
		notes.Put(tx, key, &text)
		return nil
	}))
}

func encoded(t *testing.T, s *State) string {
	t.Helper()
	var out bytes.Buffer
	must(t, s.Encode(&out))
	return out.String()
}

func TestConcurrentWritesShareCommitsAndReplayAlike(t *testing.T) {
	const writers = 400
	cfg, refusal := created(t), errors.New("refused")
	var before string
	session(t, cfg, func(s *Store) {
		var writing sync.WaitGroup
		for i := range writers {
			writing.Go(func() {
				err := s.Update(t.Context(), func(tx *Tx) error {
					// Two that decided on the same records would write the same key.
					notes.Put(tx, fmt.Sprint(notes.Len(tx.State)), new(fmt.Sprint(i%4)))
					if i%4 == 0 {
						return refusal
					}
					return nil
				})
				if (i%4 == 0) != errors.Is(err, refusal) {
					t.Errorf("writer %d: %v", i, err)
				}
			})
		}
		writing.Wait()
		before = encoded(t, s.State())
		if kept := notes.Len(s.State()); kept != writers*3/4 || strings.Contains(before, `"value":"0"`) {
			t.Errorf("%d of %d writes are there, or a refused one is", kept, writers*3/4)
		}
	})
	session(t, cfg, func(s *Store) {
		if after := encoded(t, s.State()); after != before {
			t.Errorf("the log replays to\n%s\nwant\n%s", after, before)
		}
	})
}

func TestWritesThatWaitTogetherAreOneCommitAndFailTogether(t *testing.T) {
	session(t, created(t), func(s *Store) {
		stage := func(key string) func() error {
			finish, err := s.stage(t.Context(), func(tx *Tx) error {
				notes.Put(tx, key, &key)
				return nil
			})
			must(t, err)
			return finish
		}
		first, second := stage("a"), stage("b")
		must(t, errors.Join(first(), second()))
		if s.State().Revision() != 1 || notes.Len(s.State()) != 2 {
			t.Fatalf("want both writes in one commit, got %s", encoded(t, s.State()))
		}

		first, second = stage("c"), stage("d")
		// Another leader's write gets in between.
		other, err := entry{Format: FormatVersion, Base: 1, Changes: []change{{Table: "notes", Key: "a"}}}.encode()
		must(t, errors.Join(err, s.raft.Apply(other, 0).Error()))
		if !errors.Is(first(), ErrNotLeader) || !errors.Is(second(), ErrNotLeader) || notes.Len(s.State()) != 1 {
			t.Fatalf("writes that were decided on old records went in: %s", encoded(t, s.State()))
		}
		note(t, s, "e", "works again")
	})
}

func TestDamageIsReportedAtTheStart(t *testing.T) {
	edit := func(pattern string, edit func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			t.Helper()
			paths, _ := filepath.Glob(filepath.Join(dir, pattern))
			data, err := os.ReadFile(paths[0])
			must(t, errors.Join(err, os.WriteFile(paths[0], edit(data), 0o600)))
		}
	}
	flip := func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("precious"), []byte("precioux")) }
	for name, damage := range map[string]func(*testing.T, string){
		"a changed byte in the log":      edit(logFile, flip),
		"a changed byte in the snapshot": edit("snapshots/*/state.bin", flip),
		"an emptied log":                 edit(logFile, func([]byte) []byte { return nil }),
		"a log cut short":                edit(logFile, func(data []byte) []byte { return data[:3*os.Getpagesize()] }),
		"a log of other bytes":           edit(logFile, func(data []byte) []byte { return bytes.Repeat([]byte{'x'}, len(data)) }),
		"overwritten pages": edit(logFile, func(data []byte) []byte {
			return append(data[:2*os.Getpagesize()], bytes.Repeat([]byte{0xff}, len(data))...)
		}),
		"a missing log":      func(t *testing.T, dir string) { t.Helper(); must(t, os.Remove(filepath.Join(dir, logFile))) },
		"a missing snapshot": func(t *testing.T, dir string) { t.Helper(); must(t, os.RemoveAll(filepath.Join(dir, "snapshots"))) },
	} {
		t.Run(name, func(t *testing.T) {
			cfg := created(t)
			session(t, cfg, func(s *Store) { note(t, s, "early", "precious") })
			must(t, Recover(cfg))
			session(t, cfg, func(s *Store) { note(t, s, "late", "precious") })
			damage(t, cfg.Dir)
			if _, err := Open(cfg); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "drover-coordinator restore") {
				t.Errorf("Open = %v, want the damage and its remedy", err)
			}
		})
	}
}

func TestNewerDataIsRefused(t *testing.T) {
	t.Run("the log file", func(t *testing.T) {
		cfg := created(t)
		session(t, cfg, func(s *Store) { must(t, s.disk.log.SetUint64([]byte(formatKey), FormatVersion+1)) })
		if _, err := Open(cfg); !errors.Is(err, ErrNewer) {
			t.Errorf("Open = %v", err)
		}
	})
	t.Run("an entry from a newer leader", func(t *testing.T) {
		session(t, created(t), func(s *Store) {
			data, err := entry{Format: FormatVersion + 1, Changes: []change{{Table: "notes", Key: "a", Value: []byte(`1`)}}}.encode()
			must(t, errors.Join(err, s.raft.Apply(data, 0).Error()))
			if err := s.CatchUp(t.Context()); !errors.Is(err, ErrNewer) || s.Leading() || notes.Len(s.State()) != 0 {
				t.Errorf("the member goes on: %v", err)
			}
		})
	})
	t.Run("a snapshot of another shape", func(t *testing.T) {
		if _, err := Decode(strings.NewReader(`{"format": 2, "tables": []}`)); !errors.Is(err, ErrNewer) {
			t.Errorf("Decode = %v", err)
		}
	})
}

func TestADirectoryInUseIsLeftAlone(t *testing.T) {
	t.Parallel()
	cfg := created(t)
	session(t, cfg, func(*Store) {
		if err := Recover(cfg); err == nil || !strings.Contains(err.Error(), "is in use") {
			t.Errorf("Recover = %v", err)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"format":1,"revision":2,"tables":{"notes":[{"key":"a","revision":2,"value":"x"}]}}`))
	f.Add([]byte(`{"format":1,"tables":{"notes":[null]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if response := newFSM(func() {}).Apply(&raft.Log{Data: data}); response == nil && !intact(data) {
			t.Error("an entry without its checksum was applied")
		}
		state, err := Decode(bytes.NewReader(data))
		if err != nil {
			return
		}
		again, err := Decode(strings.NewReader(encoded(t, state)))
		if err != nil || encoded(t, again) != encoded(t, state) {
			t.Errorf("what was read does not survive being written: %v", err)
		}
	})
}

// BenchmarkUpdate writes to a table of 5,000 records on disk, from one caller and from many.
func BenchmarkUpdate(b *testing.B) {
	for _, callers := range []int{1, 200} {
		b.Run(fmt.Sprint(callers, " callers"), func(b *testing.B) {
			cfg := Config{Dir: b.TempDir(), ID: "one", Address: "one"}
			createErr := Create(cfg, nil)
			s, err := Open(cfg)
			if err := errors.Join(createErr, err); err != nil {
				b.Fatal(err)
			}
			defer func() { _ = s.Close() }()
			put := func(from, to int, text string) {
				err := s.Update(b.Context(), func(tx *Tx) error {
					for i := from; i < to; i++ {
						notes.Put(tx, fmt.Sprint(i%5000), new(text+strings.Repeat("x", 1000)))
					}
					return nil
				})
				if err != nil {
					b.Error(err)
				}
			}
			_ = s.CatchUp(b.Context())
			put(0, 5000, "")
			b.ResetTimer()
			var writing sync.WaitGroup
			for caller := range callers {
				writing.Go(func() {
					for i := caller; i < b.N; i += callers {
						put(i, i+1, fmt.Sprint(i))
					}
				})
			}
			writing.Wait()
		})
	}
}
