//go:build simulated

package members

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/client"
)

func TestTheOperatorsCommands(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	for _, step := range [][2]string{
		{"drover members list", "leader"},
		{"drover access create ann >token; DROVER_TOKEN=$(cat token) drover access whoami", "viewer"},
		{"! DROVER_TOKEN=$(cat token) drover backup denied 2>&1", "may only read"},
		{"drover access revoke ann --yes; drover audit --limit 1", "DELETE /v1/access-tokens/ann"},
		{"drover backup saved; drover restore saved", "nothing differs"},
		{"head -c 500 saved >short; ! drover restore short 2>&1", "cut short"},
		{"drover strays list", "No strays"},
		{`drover-coordinator admin-config --data-dir "$DROVER_LAB_DIR/coordinator-2"`, "token: drv_"},
	} {
		if out := lab.Feed(t, step[0], ""); !strings.Contains(out, step[1]) {
			t.Errorf("%s\n%s\nwant %q", step[0], out, step[1])
		}
	}
	// A CLI that was given one member remembers the others.
	one := "DROVER_SERVER=" + lab.Drover.Servers[0] + " drover members list"
	lab.Feed(t, one, "")
	labtest.Must(remote.KillMember.Call(t.Context(), lab.Lab, 1))(t)
	lab.Feed(t, one, "")
	awaitMembers(t)
}

// This comes last, because the lab's own client knows only the old authority.
func TestMachinesMoveToANewAuthorityWithoutJoiningAgain(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	lab.Feed(t, "kubectl apply -f - && kubectl scale deployment web --replicas 15", deployment)
	awaitFleet(t, lab.Client, 15)
	before := labtest.Must(lab.Bought(t.Context()))(t)
	lab.Sh(t, "drover ca rotate")
	labtest.Eventually(t, 2*time.Minute, func() error {
		_, err := lab.Try("drover ca finish --yes", "")
		return err
	})
	// No connection from before outlives this.
	for member := range 3 {
		labtest.Must(remote.KillMember.Call(t.Context(), lab.Lab, member+1))(t)
	}
	cfg := lab.Drover
	cfg.CA = string(labtest.Must(os.ReadFile(lab.CAFile))(t))
	c := labtest.Must(client.New(cfg))(t)
	awaitFleet(t, c, 15)
	for _, m := range before {
		if after := labtest.Must(c.Machine(t.Context(), m.Name))(t); after.ID != m.ID || !after.Enrolment.At.Equal(m.Enrolment.At) {
			t.Errorf("machine %s joined again", m.Name)
		}
	}
	if _, err := lab.Client.Members(t.Context()); !strings.Contains(fmt.Sprint(err), "certificate") {
		t.Errorf("a client of the old authority: %v", err)
	}
}
