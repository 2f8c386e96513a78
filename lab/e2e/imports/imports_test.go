package imports_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"drover.dev/drover/lab/labtest"
)

func TestProgramsLinkOnlyWhatTheyShould(t *testing.T) {
	const module = "drover.dev/drover/"
	testOnly := []string{module + "lab", module + "coordinator/internal/rig", module + "bench"}
	heavy := []string{"github.com/hashicorp/raft", "github.com/hetznercloud", "github.com/aws", "google.golang.org/api"}
	for program, forbidden := range map[string][]string{"agent": slices.Concat(heavy, testOnly), "cli": slices.Concat(heavy, testOnly), "coordinator": testOnly} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+program).Output()
		labtest.Check(t, err)
		for _, prefix := range forbidden {
			if strings.Contains(string(out), "\n"+prefix) {
				t.Errorf("%s links %s", program, prefix)
			}
		}
	}
}
