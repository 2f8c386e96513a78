package scaledown_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/api"
)

// afterTheFirstStep runs a test once the first of four oversized machines has moved its pod to the one that replaces all.
func afterTheFirstStep(t *testing.T, test func(r *rig.Rig)) {
	t.Helper()
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 4, "cx53")
		r.Deploy("web", 4, "1700m")
		r.AwaitRunning(4)
		r.ApplyFleet(only("cx23", "cx43", "cx53"), rig.QuickScaleDown)
		r.Until(5*time.Minute, "an eviction", func() bool { return len(r.Cluster.Evictions()) > 0 })
		test(r)
	})
}

func TestMachinesArePlannedTogetherAndGoOneAtATime(t *testing.T) {
	afterTheFirstStep(t, func(r *rig.Rig) {
		r.Until(time.Minute, "one machine", func() bool {
			if leaving := r.Machines(api.Draining, api.Deleting); len(leaving) > 1 {
				r.Fatalf("the budget is one:\n%s", r.Summary())
			}
			return len(r.Machines()) == 1
		})
		if r.Pass(time.Hour); r.Machines()[0].InstanceType != "cx43" || r.Cloud.Stats().Created != 5 || len(r.Cluster.Evictions()) != 4 || r.Running() != 4 {
			r.Errorf("want one cx43, after four evictions:\n%s", r.Summary())
		}
	})
}

func TestANewLeaderReplacesWhatACampaignHadLeft(t *testing.T) {
	afterTheFirstStep(t, func(r *rig.Rig) {
		r.Crash()
		r.Start()
		oversized := func(m *api.Machine) bool { return m.InstanceType == "cx53" }
		if r.Pass(time.Hour); slices.ContainsFunc(r.Machines(), oversized) || len(r.Cloud.Servers()) != len(r.Machines(api.Ready)) || r.Running() != 4 {
			r.Errorf("want every pod running, and no cx53 or other server left over:\n%s", r.Summary())
		}
	})
}

func TestTurningConsolidationOffEndsACampaign(t *testing.T) {
	afterTheFirstStep(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.QuickScaleDown, thresholdOnly, func(s *api.FleetSpec) { s.ScaleDown.Threshold = new(1) })
		evictions := len(r.Cluster.Evictions())
		if r.Pass(time.Hour); len(r.Cluster.Evictions()) != evictions || evictions == 4 || r.Running() != 4 {
			r.Errorf("evictions went from %d to %d:\n%s", evictions, len(r.Cluster.Evictions()), r.Summary())
		}
	})
}

func TestACampaignDoesNotWaitForMachinesThatHaveGone(t *testing.T) {
	afterTheFirstStep(t, func(r *rig.Rig) {
		r.Scale("web", 1)
		for _, m := range r.Machines(api.Ready) {
			if m.InstanceType == "cx53" {
				r.MustCall[api.Machine](http.MethodDelete, "/v1/machines/"+string(m.Name), nil)
			}
		}
		if r.Pass(10 * time.Second); strings.Contains(why(r, r.Machines()[0]).Reason, "on their way") {
			r.Errorf("the new machine is still kept for pods:\n%s", r.Summary())
		}
	})
}
