package app_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

func wantNothingLeft(r *rig.Rig) {
	r.Helper()
	r.Until(15*time.Minute, "no machine, server or Node", func() bool {
		return len(r.Machines())+len(r.Cloud.Servers())+len(r.Cluster.All[corev1.Node]()) == 0
	})
}

func TestPendingPodGetsTheCheapestMachineAndAnIdleOneGoes(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.QuickScaleDown)
		r.Deploy("web", 1, "2500m")
		r.AwaitRunning(1)
		machines := r.Machines()
		if len(machines) != 1 || machines[0].InstanceType != "cx33" {
			r.Fatalf("want one cx33, the cheapest amd64 type over 2 vCPUs:\n%s", r.Summary())
		}
		var phases []api.Phase
		for _, stage := range machines[0].Stages {
			phases = append(phases, stage.Phase)
		}
		if want := []api.Phase{api.Provisioning, api.Provisioned, api.Bootstrapped, api.Joined, api.Ready}; !slices.Equal(phases, want) {
			r.Errorf("stages = %v, want %v", phases, want)
		}
		r.Scale("web", 0)
		wantNothingLeft(r)
		r.MustCall[api.Fleet](http.MethodDelete, "/v1/fleets/pool", nil)
		r.Until(time.Minute, "the firewall to go", func() bool { return len(r.Cloud.Firewalls()) == 0 })
	})
}

func TestDaemonSetsCountTowardsAMachinesSize(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		set := &appsv1.DaemonSet{Namespace: "kube-system", Name: "logs"}
		set.Spec.Template.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m")},
		}}}
		r.Cluster.Put(set)
		r.ApplyFleet()
		r.Deploy("web", 1, "1500m")
		r.Until(time.Second, "a purchase", func() bool { return len(r.Machines()) > 0 })
		if got := r.Machines()[0].InstanceType; got != "cx33" {
			r.Errorf("bought %s, which has no room for the pod beside the daemon; want cx33", got)
		}
	})
}

func TestATaintedFleetBuysOnlyForPodsThatTolerateIt(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(func(s *api.FleetSpec) {
			s.Template.Taints = []api.Taint{{Key: "batch", Effect: corev1.TaintEffectNoSchedule}}
		})
		r.Deploy("web", 1, "1")
		if r.Pass(time.Minute); len(r.Machines()) > 0 {
			r.Fatalf("bought for a pod that could not run there:\n%s", r.Summary())
		}
		r.Deploy("job", 1, "1", func(p *corev1.PodTemplateSpec) {
			p.Spec.Tolerations = []corev1.Toleration{{Key: "batch", Operator: corev1.TolerationOpExists}}
		})
		r.AwaitRunning(1)
	})
}

func TestALimitHoldsUnderABurst(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, func(s *api.FleetSpec) { s.Limits.Machines = new(3) })
		r.Deploy("first", 1, "1500m")
		r.AwaitRunning(1)
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			r.Deploy(name, 1, "1500m")
			r.Pass(190 * time.Millisecond)
		}
		r.Pass(5 * time.Minute)
		if peak := r.Cloud.Stats().Peak; peak != 3 || r.Running() != 3 {
			r.Errorf("the cloud held up to %d servers and %d pods run, want 3 and 3", peak, r.Running())
		}
		left := 0
		for _, waiting := range r.Status().Waiting {
			if left += waiting.Count; !strings.Contains(waiting.Reason, "limits.machines") {
				r.Errorf("the reason %q does not name the limit", waiting.Reason)
			}
		}
		if left != 3 {
			r.Errorf("%d pods have a reason, want 3", left)
		}
	})
}

func TestASoldOutOfferIsRestedAndTheNextTriedAtOnce(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Cloud.Inject(func(f *emulator.Faults) { f.SoldOut = []api.InstanceType{"cx23"} })
		// Each pod fits the cheapest type, and no machine that holds another has room for it.
		bought := func(name, cpu string) api.InstanceType {
			before := len(r.Cloud.Servers())
			r.Deploy(name, 1, cpu)
			r.Until(time.Second, "a server", func() bool { return len(r.Cloud.Servers()) > before })
			return r.Cloud.Servers()[before].Type
		}
		if got := bought("a", "1800m"); got != "cx33" {
			r.Errorf("bought %s, want the next cheapest, cx33", got)
		}
		r.Cloud.Inject(func(f *emulator.Faults) { f.SoldOut = nil })
		r.Deploy("filler", 1, "2000m")
		r.AwaitRunning(2)
		if got := bought("b", "1800m"); got != "cx33" {
			r.Errorf("bought %s while the cheapest should be resting, want cx33", got)
		}
		r.Scale("filler", 2)
		r.Pass(5 * time.Minute)
		if got := bought("c", "1800m"); got != "cx23" {
			r.Errorf("bought %s after the rest, want cx23 again", got)
		}
	})
}

func TestASoldOutOfferIsRestedInThatPlaceOnly(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, func(s *api.FleetSpec) { s.Regions = []api.Region{"hel1", "fsn1"} })
		r.Cloud.Inject(func(f *emulator.Faults) { f.FailedCreates = 1 })
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		failed, ready := r.Machines(api.Deleted), r.Machines(api.Ready)
		if len(failed) != 1 || len(ready) != 1 || failed[0].Region == ready[0].Region || len(r.Cloud.Servers()) != 1 {
			r.Errorf("want the same type in the other region, and nothing left of the first try:\n%s", r.Summary())
		}
	})
}

func TestASlowDeleteThatFailsStillCountsAndIsRetried(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, func(s *api.FleetSpec) { s.Limits.Machines = new(1) })
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		m := r.Machines()[0]
		r.Cloud.Inject(func(f *emulator.Faults) { f.DeleteTime, f.FailedDeletes = 90*time.Second, 1 })
		r.MustCall[api.Machine](http.MethodDelete, "/v1/machines/"+string(m.Name), nil)
		r.Pass(2 * time.Minute)
		if len(r.Machines(api.Deleting)) != 1 || r.Status().HourlyCost != m.HourlyCost {
			r.Fatalf("after the failed delete, want the machine kept and paid for:\n%s", r.Summary())
		}
		r.Until(5*time.Minute, "the second delete", func() bool { return len(r.Machines(api.Deleted)) == 1 })
		r.AwaitRunning(1)
		if peak := r.Cloud.Stats().Peak; peak != 1 {
			r.Errorf("the cloud held %d servers at once, over the limit of 1", peak)
		}
	})
}

func TestAMachineThatNeverJoinsIsDeletedAndSaysHowFarItCame(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		token := rig.TokenIn(buyOne(r))
		server := r.Cloud.Servers()[0]
		bootReport(r, token, "installing the agent\ndpkg: error: no space left")
		if r.Pass(14 * time.Minute); len(r.Machines(api.Provisioned)) != 1 {
			r.Fatalf("want the machine kept until its deadline:\n%s", r.Summary())
		}
		r.Until(2*time.Minute, "the failure", func() bool { return len(r.Machines(api.Failed)) == 1 })
		if _, exists := r.Cloud.Get(server.ID); exists {
			r.Error("the server is still there")
		}
		reason := r.Machines(api.Failed)[0].Removal.Reason
		for _, want := range []string{"Provisioned", "installing the agent", "no space left"} {
			if !strings.Contains(reason, want) {
				r.Errorf("the reason %q lacks %q", reason, want)
			}
		}
	})
}

func TestAFleetThatKeepsFailingBuysEverMoreSlowly(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(func(s *api.FleetSpec) { s.JoinTimeout = new(api.Duration(10 * time.Second)) })
		r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = true })
		r.Deploy("web", 1, "1")
		r.Pass(15 * time.Minute)
		if made := r.Cloud.Stats().Created; made < 3 || made > 8 {
			r.Errorf("%d servers were made in 15 minutes, want a few", made)
		}
		if status := r.Status().Fleets[0].Status; status.State != api.FleetFailed || !strings.Contains(status.Message, "never called") {
			r.Errorf("the Fleet's status is %+v, want Failed with the cause", status)
		}
		r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = false })
		r.ApplyFleet()
		r.Until(time.Minute, "the edited Fleet to buy at once", func() bool { return r.Running() == 1 })
	})
}
