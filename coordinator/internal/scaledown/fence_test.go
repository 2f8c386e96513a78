package scaledown_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func fenced(r *rig.Rig) int {
	return len(slices.DeleteFunc(r.Cluster.All[corev1.Node](), func(n *corev1.Node) bool { return !kube.HasTaint(n, api.FenceTaint) }))
}

// duringADrain runs a test while one of two machines is being emptied onto the other, by an agent that never gets to it.
func duringADrain(t *testing.T, test func(r *rig.Rig)) {
	t.Helper()
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 2, "cx33")
		r.Deploy("web", 2, "1")
		r.AwaitRunning(2)
		r.ApplyFleet(only("cx33"), rig.QuickScaleDown)
		r.Until(5*time.Minute, "the fence", func() bool { return fenced(r) == 1 })
		test(r)
	}, func(r *rig.Rig) {
		r.Agents.OnDesired = func(d *agentapi.Desired, _ *agentapi.Report) { d.Drain = nil }
	})
}

func TestANewPodIsBoundThroughTheFence(t *testing.T) {
	duringADrain(t, func(r *rig.Rig) {
		r.Deploy("new", 1, "500m")
		if r.Pass(time.Second); r.Running() != 3 || fenced(r) != 1 || r.Cloud.Stats().Created != 2 {
			r.Errorf("want it running on the fenced machine:\n%s", r.Summary())
		}
	})
}

func TestTheFenceGivesWayToAPodThatNeedsTheScheduler(t *testing.T) {
	duringADrain(t, func(r *rig.Rig) {
		r.Deploy("new", 1, "500m", func(pod *corev1.PodTemplateSpec) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule}}
		})
		if r.Pass(2 * time.Second); r.Running() != 3 || fenced(r) != 0 || r.Cloud.Stats().Created != 2 {
			r.Errorf("want it running, and no fence:\n%s", r.Summary())
		}
	})
}

func TestAMachineThatStaysIsNotFencedThroughALongDrain(t *testing.T) {
	duringADrain(t, func(r *rig.Rig) {
		if r.Pass(35 * time.Second); fenced(r) != 0 || len(r.Machines(api.Draining)) != 1 {
			r.Errorf("want the drain going on, and no fence:\n%s", r.Summary())
		}
	})
}

func TestACoordinatorThatStopsTakesItsFenceDown(t *testing.T) {
	duringADrain(t, func(r *rig.Rig) {
		r.Pass(time.Second)
		if r.Crash(); fenced(r) != 0 {
			r.Error("the fence outlasts the coordinator")
		}
	})
}

func TestAFenceThatWasLeftIsTakenDown(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 1, "cx33")
		r.Crash()
		r.Cluster.Edit("", string(r.Machines()[0].Name), func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, api.FenceTaint) })
		r.Start()
		r.Until(10*time.Second, "the fence to go", func() bool { return fenced(r) == 0 })
	})
}
