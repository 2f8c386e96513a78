//go:build simulated

// Package cli_test runs the drover command against a real control plane.
package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/internal/demo"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

var lab *labtest.Lab

func TestMain(m *testing.M) { labtest.Main(m, &lab, remote.Options{Simulated: true, NoFleets: true}) }

func refused(t *testing.T, script, input string) string {
	t.Helper()
	out, err := lab.Try(script, input)
	if err == nil {
		t.Fatalf("%s succeeded: %s", script, out)
	}
	return err.Error()
}

func TestEmptyListsAreJSONArrays(t *testing.T) {
	for _, noun := range []string{"fleets", "machines"} {
		if out := lab.Sh(t, "drover %s list -o json", noun); out != "[]" {
			t.Errorf("%s: %s", noun, out)
		}
	}
}

func TestAWrongFleetIsRefusedWithTheFieldAndTheFix(t *testing.T) {
	const head = "apiVersion: drover.dev/v1\nkind: Fleet\nmetadata: {name: wrong}\nspec: "
	for spec, wanted := range map[string][]string{
		"{account: hetzner, region: hel1}":                             {"spec.region", "unknown field", "regions"},
		"{account: hetzner, regions: hel1}":                            {"spec.regions", "a list"},
		"{account: hetzner, regions: [helsinki]}":                      {"spec.regions[0]", "hel1"},
		"{account: nobody, regions: [hel1]}":                           {"spec.account", "drover accounts add"},
		"{account: hetzner, regions: [hel1], instanceTypes: [cx24]}":   {"spec.instanceTypes[0]", "cx23"},
		"{account: hetzner, regions: [hel1], scaleDown: {after: 10}}":  {"spec.scaleDown.after", "10m"},
		"{account: hetzner, regions: [hel1], scaleDown: {after: 0s}}":  {"spec.scaleDown.after", "1s to 24h"},
		"{account: hetzner, regions: [hel1], template: {image: none}}": {"spec.template.image", "none"},
	} {
		labtest.Want(t, refused(t, "drover apply -f -", head+spec), wanted...)
	}
	if out := lab.Sh(t, "drover fleets list -o json"); out != "[]" {
		t.Errorf("a refused Fleet was stored: %s", out)
	}
}

func TestAWrongTokenOrNameSaysWhatToDo(t *testing.T) {
	labtest.Want(t, refused(t, "DROVER_TOKEN=wrong drover status", ""), "token")
	labtest.Want(t, refused(t, "drover machines describe nothing", ""), "drover machines list")
	labtest.Want(t, refused(t, "drover status -o xml", ""), "table or json")
}

func TestTheDemoPlaysOnSimulatedMachines(t *testing.T) {
	var out strings.Builder
	if err := demo.Play(t.Context(), lab.Lab, lab.Info, &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	labtest.Want(t, out.String(), "Provisioned", "Bootstrapped", "Joined", "Ready", "Draining", "Deleted", "EUR an hour")
}

func TestAMachineCanBeWatchedCompletedDescribedAndDeleted(t *testing.T) {
	lab.Feed(t, "drover apply -f -", demo.Fleet)
	lab.Feed(t, "kubectl apply -f -", strings.Replace(demo.Workload, "replicas: 2", "replicas: 0", 1))
	lab.Sh(t, `{ timeout 60 drover machines list --watch & echo $! >"$DROVER_LAB_DIR/watch.pid"; } | {
		read -r empty
		kubectl scale deployment web --replicas 1
		grep -m 1 ' Ready '
		kill "$(cat "$DROVER_LAB_DIR/watch.pid")" || true
	}
	kubectl rollout status deployment web --timeout 1m`)
	var machines []api.Machine
	if err := json.Unmarshal([]byte(lab.Sh(t, "drover machines list -o json")), &machines); err != nil || len(machines) != 1 {
		t.Fatal(machines, err)
	}
	name := string(machines[0].Name)
	labtest.Want(t, lab.Sh(t, "drover __complete machines describe ''"), name)
	labtest.Want(t, lab.Sh(t, "drover machines describe %s", name), "Provisioned", "Bootstrapped", "Joined", "Ready", "cx23")
	labtest.Want(t, lab.Sh(t, "drover fleets describe hetzner"), "1 of 10")
	labtest.Want(t, refused(t, "drover machines delete "+name, "n\n"), "nothing was changed")
	labtest.Want(t, lab.Feed(t, "drover machines delete "+name+" 2>&1", "y\n"), "Draining", "Deleting", "Deleted")
	lab.Sh(t, "drover fleets delete hetzner --yes; kubectl delete deployment web --cascade=foreground")
}

// The process is really killed, so this also shows that its log on disk is enough to go on from.
func TestKillingTheCoordinatorAroundALostReplyMakesOneServer(t *testing.T) {
	stats := func() emulator.Stats {
		stats, err := remote.Stats.Call(t.Context(), lab.Lab, api.Hetzner)
		labtest.Check(t, err)
		return stats
	}
	before := stats().Created
	faults := emulator.Faults{LostReplies: 1, ListLag: 3 * time.Second, DeleteTime: time.Second}
	if _, err := remote.Inject.Call(t.Context(), lab.Lab, remote.Injection{Cloud: api.Hetzner, Faults: faults}); err != nil {
		t.Fatal(err)
	}
	lab.Feed(t, "drover apply -f -", demo.Fleet)
	lab.Feed(t, "kubectl apply -f -", strings.Replace(demo.Workload, "replicas: 2", "replicas: 1", 1))
	labtest.Eventually(t, time.Minute, func() error {
		if stats().Created == before {
			return errors.New("no create call")
		}
		return nil
	})
	lab.Sh(t, "drover-lab kill leader; kubectl rollout status deployment web --timeout 2m; drover fleets delete hetzner --yes --no-wait; drover-lab kill leader")
	labtest.Eventually(t, 3*time.Minute, func() error {
		if fleets, err := lab.Client.Fleets(t.Context()); err != nil || len(fleets) > 0 {
			return fmt.Errorf("the Fleet is still there: %w", err)
		}
		return nil
	})
	if made, left := stats().Created-before, lab.Sh(t, "drover-lab servers -o json"); made != 1 || left != "[]" {
		t.Errorf("%d servers were made and %s left, want one and none", made, left)
	}
}
