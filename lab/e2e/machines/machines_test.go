//go:build simulated

// Package machines_test gives the drover command's orders for machines, against a real control plane.
package machines_test

import (
	"strings"
	"testing"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
)

var lab *labtest.Lab

func TestMain(m *testing.M) { labtest.Main(m, &lab, remote.Options{Simulated: true, NoFleets: true}) }

func TestAnOperatorsDay(t *testing.T) {
	lab.Feed(t, "drover apply -f -", `{apiVersion: drover.dev/v1, kind: Fleet, metadata: {name: pool}, spec: {account: hetzner, regions: [hel1]}}`)
	name := lab.Sh(t, `{ kubectl run lone --image %s; kubectl wait --for=condition=Ready pod/lone --timeout 1m; } >&2
		kubectl get pod lone -o jsonpath='{.spec.nodeName}'`, lab.Image)
	for _, step := range []struct {
		command, says string
		fails         bool
	}{
		{"drover machines drain NAME", "No controller would recreate default/lone", true},
		{"drover machines drain NAME --yes", "is Ready,Cordoned", false},
		{"drover machines uncordon NAME", "is Ready", false},
		{"drover machines resume NAME", "only a Suspended machine", true},
		{"drover machines suspend NAME", "its snapshot costs", false},
		{"drover machines list", "STORAGE COST", false},
		{"drover machines resume NAME -o json", `"phase": "Ready"`, false},
		{"drover fleets update pool --status", "there has been no update", true},
		{"drover fleets update pool --kubernetes-version 1.99.0 --yes", "upgrade the control plane first", true},
		{"drover machines recreate NAME", "nothing was changed", true},
		{"drover machines recreate NAME --yes", "is Deleted; its place is taken by pool-", false},
		{"drover fleets update pool --kubernetes-version v1.33.4 --yes", "Done, 1 of 1 machine", false},
		{"drover fleets update pool --rollback", "Rollback", false},
	} {
		command := strings.ReplaceAll(step.command, "NAME", name)
		out := lab.Sh(t, "timeout 90 %s 2>&1 || echo it failed", command)
		if t.Logf("$ %s\n%s", command, out); strings.HasSuffix(out, "it failed") != step.fails || !strings.Contains(out, step.says) {
			t.Fatalf("want %q, and failure: %t", step.says, step.fails)
		}
	}
}
