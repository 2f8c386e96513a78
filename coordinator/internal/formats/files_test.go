package formats

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/backup"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

var (
	update         = flag.Bool("update", false, "add to the fixture of the current format")
	currentFixture = fixtureOf(store.FormatVersion)
)

func fixtureOf(format int) string { return filepath.Join("testdata", fmt.Sprint("format-", format)) }

func fixtures(t *testing.T) (all []string) {
	t.Helper()
	for format := range store.FormatVersion {
		all = append(all, fixtureOf(format+1))
	}
	return all
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, fixture, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(fixture, name))
	must(t, err)
	return data
}

// session opens the store in a directory, uses it and closes it.
func session(t *testing.T, dir string, use func(*store.Store)) {
	t.Helper()
	s, err := store.Open(store.Config{Dir: dir, ID: "fixture", Address: "fixture"})
	must(t, err)
	defer func() { must(t, s.Close()) }()
	must(t, s.CatchUp(t.Context()))
	use(s)
}

func encoded(t *testing.T, s *store.State) string {
	t.Helper()
	var out bytes.Buffer
	must(t, s.Encode(&out))
	return out.String()
}

// writeFixture saves a small cluster as a backup, and as a data directory that has it partly in a snapshot and partly
// in the log. Its key opens nothing else.
func writeFixture(t *testing.T) {
	t.Helper()
	var early, late *store.State
	var key *seal.Key
	rig.Run(t, func(r *rig.Rig) {
		early, key = r.Store.State(), r.Key
		r.ApplyFleet(rig.OnlySmall)
		r.Deploy("web", 2, "1500m")
		r.AwaitRunning(2)
		r.MustCall[api.Machine](http.MethodPost, "/v1/machines/"+string(r.Machines()[0].Name)+"/suspend", nil)
		r.MustCall[api.IssuedToken](http.MethodPost, "/v1/access-tokens", api.AccessTokenSpec{Name: "viewer"})
		r.Pass(10 * time.Minute)
		late = r.Store.State()
	})
	dir := t.TempDir()
	must(t, store.Create(store.Config{Dir: dir, ID: "fixture", Address: "fixture"}, early))
	session(t, dir, func(s *store.Store) {
		for _, table := range late.Tables() {
			must(t, s.Update(t.Context(), func(tx *store.Tx) error {
				tx.CopyMissing(table, late)
				return nil
			}))
		}
		late = s.State()
	})
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	file, err := backup.Write(late, key, time.Now())
	must(t, errors.Join(err, archive.AddFS(os.DirFS(dir)), archive.Close(), os.MkdirAll(currentFixture, 0o755)))
	for name, data := range map[string][]byte{"data.zip": packed.Bytes(), "backup": file, "key.txt": key.Text()} {
		must(t, os.WriteFile(filepath.Join(currentFixture, name), data, 0o644))
	}
}

func TestTheFilesOfEveryFormatOpenWhole(t *testing.T) {
	if _, err := os.Stat(filepath.Join(currentFixture, "backup")); err != nil && *update {
		writeFixture(t)
	}
	for _, fixture := range fixtures(t) {
		key, err := seal.ReadKey(filepath.Join(fixture, "key.txt"))
		must(t, err)
		saved, err := backup.Read(read(t, fixture, "backup"), key)
		must(t, err)
		packed, dir := read(t, fixture, "data.zip"), t.TempDir()
		archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
		must(t, err)
		must(t, os.CopyFS(dir, archive))
		session(t, dir, func(s *store.Store) {
			if got, want := encoded(t, s.State()), encoded(t, saved.State); got != want {
				t.Errorf("%s: the data directory holds\n%s\nand the backup\n%s", fixture, got, want)
			}
		})
		rig.Run(t, func(r *rig.Rig) {
			r.Key = key
			r.Restore(read(t, fixture, "backup"))
			status := r.Status()
			if status.Machines[api.Ready] != 2 || status.Machines[api.Suspended] != 1 || len(status.Fleets) != 1 || status.Fleets[0].Status.Offers == 0 {
				r.Errorf("%s: want two Ready machines, a suspended one, and a Fleet whose account opens: %+v", fixture, status)
			}
		})
	}
}
