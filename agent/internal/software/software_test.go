package software

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/certs"
)

// shelf lists each program with the digest of "good", and serves its own text.
type shelf string

func (shelf) Programs(context.Context, agentapi.Component) ([]agentapi.Program, error) {
	digest := certs.Pin([]byte("good"))
	return []agentapi.Program{{Name: "ptp", SHA256: digest}, {Name: "portmap", SHA256: digest}}, nil
}

func (s shelf) Download(context.Context, agentapi.Component, agentapi.Program) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(string(s))), nil
}

func TestOnlyVerifiedProgramsArePutInPlaceAndOthersAreKept(t *testing.T) {
	i := &Installer{Source: shelf("damaged"), State: state.Dir(t.TempDir()), CNIBin: t.TempDir()}
	theirs, ours := filepath.Join(i.CNIBin, "ptp"), filepath.Join(i.CNIBin, "portmap")
	if err := os.WriteFile(theirs, []byte("theirs"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := i.Ensure(t.Context(), agentapi.ComponentCNI, "1")
	if found, _ := os.ReadDir(i.CNIBin); err == nil || len(found) != 1 {
		t.Fatalf("a damaged download gave %v and left %v", err, found)
	}
	i.Source = shelf("good")
	for _, want := range []bool{true, false} {
		if changed, err := i.Ensure(t.Context(), agentapi.ComponentCNI, "1"); err != nil || changed != want {
			t.Fatalf("changed = %v, %v, want %v", changed, err, want)
		}
	}
	kept, _ := os.ReadFile(theirs)
	installed, _ := os.ReadFile(ours)
	if owned, _ := i.State.Owned(); string(kept) != "theirs" || string(installed) != "good" || !slices.Equal(owned, []string{ours}) {
		t.Errorf("the files hold %q and %q, and %v are owned", kept, installed, owned)
	}
}
