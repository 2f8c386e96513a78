package sizing_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/api"
)

func wantWaiting(r *rig.Rig, machines int, because string) {
	r.Helper()
	r.Pass(3 * time.Minute)
	if waiting := r.Status().Waiting; len(r.Machines()) != machines || len(waiting) == 0 || !strings.Contains(waiting[0].Reason, because) {
		r.Fatalf("want %d machines and pods waiting for %q, got %+v:\n%s", machines, because, waiting, r.Summary())
	}
}

func TestAFixedCountIsKeptWhateverThePodsDo(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.QuickScaleDown, rig.FixedCount(4), func(s *api.FleetSpec) { s.Regions = []api.Region{"hel1", "fsn1"} })
		r.AwaitSize(4)
		inHelsinki := 0
		for _, m := range r.Machines() {
			if m.Zone == "hel1" {
				inHelsinki++
			}
			if m.InstanceType != "cx23" {
				r.Errorf("bought %s, want the cheapest amd64 type", m.InstanceType)
			}
		}
		if r.Pass(5 * time.Minute); inHelsinki != 2 || len(r.Machines(api.Ready)) != 4 {
			r.Errorf("want four idle machines kept, two in each zone:\n%s", r.Summary())
		}
		r.MustCall[api.Machine](http.MethodDelete, "/v1/machines/"+string(r.Machines()[0].Name), nil)
		r.AwaitSize(4)
		r.Deploy("web", 5, "1500m")
		wantWaiting(r, 4, "fixed count")
		if made := r.Cloud.Stats().Created; made != 5 {
			r.Errorf("%d servers were made, want 5", made)
		}
	})
}

func TestALowerCountTakesTheEmptiestMachinesAndNoLocalData(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.FixedCount(4))
		r.AwaitSize(4)
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		r.ClaimDisk(r.Machines()[3].Name)
		r.ApplyFleet(rig.FixedCount(2))
		if r.AwaitSize(2); len(r.Cluster.Evictions()) > 0 {
			r.Errorf("evicted %v while there were empty machines", r.Cluster.Evictions())
		}
		r.ApplyFleet(rig.FixedCount(0))
		r.AwaitSize(1)
		r.Pass(time.Minute)
		if notes := r.FleetStatus().Notes; len(r.Machines()) != 1 || len(notes) != 1 || !strings.Contains(notes[0], "PersistentVolume data") {
			r.Errorf("the status says %q:\n%s", notes, r.Summary())
		}
	})
}

func TestAutoscalingStaysBetweenMinimumAndMaximum(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, rig.QuickScaleDown, func(s *api.FleetSpec) { s.Size.Min, s.Size.Max = new(2), new(4) })
		r.AwaitSize(2)
		r.Deploy("web", 6, "1500m")
		wantWaiting(r, 4, "Fleet pool")
		if status := r.FleetStatus(); status.Machines != 4 || status.Limit != 4 || status.Min != 2 {
			r.Errorf("status = %+v", status)
		}
		r.Scale("web", 0)
		if r.Pass(10 * time.Minute); len(r.Machines()) != 2 || r.Cloud.Stats().Created != 4 {
			r.Errorf("want two of the four left:\n%s", r.Summary())
		}
	})
}

func TestHeadroomIsKeptFree(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, rig.QuickScaleDown, func(s *api.FleetSpec) {
			s.Size.Headroom = &api.Headroom{Pods: new(2), CPU: resource.MustParse("1500m")}
		})
		r.AwaitSize(2)
		r.Deploy("web", 2, "1500m")
		if r.Pass(time.Second); r.Running() != 2 {
			r.Fatalf("the pods had to wait:\n%s", r.Summary())
		}
		r.AwaitSize(4)
		r.Scale("web", 1)
		if r.Pass(15 * time.Minute); len(r.Machines()) != 3 || r.Cloud.Stats().Created != 4 || len(r.Cluster.Evictions()) > 0 {
			r.Errorf("want one machine gone and none bought again, %d made:\n%s", r.Cloud.Stats().Created, r.Summary())
		}
	})
}

func TestNothingIsBoughtForPodsWhilePaused(t *testing.T) {
	for _, path := range []string{"/v1/fleets/pool", "/v1"} {
		rig.Run(t, func(r *rig.Rig) {
			r.ApplyFleet()
			r.MustCall[any](http.MethodPost, path+"/pause", nil)
			r.ApplyFleet(rig.OnlySmall)
			r.Crash()
			r.Start()
			r.Deploy("web", 1, "1")
			if wantWaiting(r, 0, "drover fleets resume"); !r.FleetStatus().Paused {
				r.Error("the status does not say paused")
			}
			r.MustCall[any](http.MethodPost, path+"/resume", nil)
			r.AwaitRunning(1)
		})
	}
}

func TestARuleThatCameDueWhileTheCoordinatorWasDownIsApplied(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		due := time.Now().Add(10 * time.Minute).In(api.TimeZone("Europe/Berlin").Location()).Truncate(time.Minute)
		rule := func(s *api.FleetSpec) {
			s.Schedules = []api.ScheduleRule{{Name: "morning", Repeat: api.Daily, Start: api.WallTime(due.Format("2006-01-02T15:04")), TimeZone: "Europe/Berlin", Count: new(2)}}
		}
		r.ApplyFleet(rig.QuickScaleDown, rule)
		r.Pass(5 * time.Minute)
		r.Crash()
		r.Pass(20 * time.Minute)
		r.Start()
		r.AwaitSize(2)
		r.ApplyFleet(rig.QuickScaleDown, rule, rig.OnlySmall)
		r.Pass(5 * time.Minute)
		status := r.FleetStatus()
		if s := status.Schedules[0]; status.Ready != 2 || len(s.Results) != 1 || !s.Results[0].Due.Equal(due) || !s.NextRun.Equal(due.Add(24*time.Hour)) {
			r.Errorf("status = %+v", status)
		}
	})
}

func TestLabelsAndTaintsReachRunningNodes(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		apply := func(marks api.Marks) {
			r.ApplyFleet(rig.FixedCount(1), func(s *api.FleetSpec) { s.Template.Marks = marks })
		}
		apply(api.Marks{Labels: map[string]string{"team": "a", "old": "x"}, Taints: []api.Taint{{Key: "old", Effect: corev1.TaintEffectNoSchedule}}})
		r.AwaitSize(1)
		theirs := corev1.Taint{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}
		r.Cluster.Edit("", string(r.Machines()[0].Name), func(node *corev1.Node) {
			node.Labels["theirs"], node.Spec.Taints = "yes", append(node.Spec.Taints, theirs)
		})
		apply(api.Marks{Labels: map[string]string{"team": "b"}, Taints: []api.Taint{{Key: "new", Value: "v", Effect: corev1.TaintEffectNoSchedule}}})
		r.Pass(time.Minute)
		node := r.Cluster.All[corev1.Node]()[0]
		if _, stale := node.Labels["old"]; stale || node.Labels["team"] != "b" || node.Labels["theirs"] != "yes" {
			r.Errorf("labels = %v", node.Labels)
		}
		if taints := node.Spec.Taints; len(taints) != 2 || taints[0] != theirs || taints[1].ToString() != "new=v:NoSchedule" || r.Cloud.Stats().Created != 1 {
			r.Errorf("taints = %v, with %d servers made", taints, r.Cloud.Stats().Created)
		}
	})
}
