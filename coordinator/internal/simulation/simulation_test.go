package simulation

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	// Every call is handed to an emulator in process. This is in case one ever is not.
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func runSeed(t *testing.T, seed uint64) {
	t.Helper()
	t.Run(fmt.Sprint(seed), func(t *testing.T) {
		t.Parallel()
		w := simulate(t, seed, plant{})
		for kind, detail := range w.violations {
			t.Errorf("%s: %s", kind, detail)
		}
		if t.Failed() {
			t.Log("\n" + strings.Join(w.story, "\n"))
		}
	})
}

// These few are for the race detector: one on each cloud, the last with three members.
func TestASeedOfEachCloud(t *testing.T) {
	for _, seed := range []uint64{0, 4, 8} {
		runSeed(t, seed)
	}
}
