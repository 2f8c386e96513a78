package stepdown_test

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/api"
)

// loneReplica runs one pod that starts before it is evicted, on a machine that is too large and about to be replaced.
func loneReplica(r *rig.Rig) *corev1.Pod {
	r.ApplyFleet(rig.FixedCount(1), func(s *api.FleetSpec) { s.InstanceTypes = []api.InstanceType{"cx53"} })
	r.AwaitSize(1)
	r.Deploy("web", 0, "500m")
	r.Cluster.Edit("default", "web", func(set *appsv1.ReplicaSet) {
		set.Spec.Template.Annotations = map[string]string{api.AnnotationStartBeforeEvict: "true"}
		set.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "abc"
		set.Spec.Replicas, set.Spec.Selector.MatchLabels = new(int32(1)), set.Spec.Template.Labels
	})
	r.Protect("web", "web", 1)
	r.AwaitRunning(1)
	r.ApplyFleet(rig.QuickScaleDown)
	return r.Cluster.All[corev1.Pod]()[0]
}

// stall lets a move begin whose successor can run nowhere.
func stall(r *rig.Rig) {
	r.Cluster.Edit("default", "web", func(set *appsv1.ReplicaSet) { set.Spec.Template.Spec.NodeSelector["no"] = "where" })
	r.Until(5*time.Minute, "a successor", func() bool { return len(r.Cluster.All[corev1.Pod]()) == 2 })
}

// S3.
func TestALoneReplicaMovesWithoutEverBeingDown(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		first := loneReplica(r)
		r.Until(5*time.Minute, "the large machine to go", func() bool { return len(r.Machines(api.Deleted)) == 1 })
		// The budget would have refused an eviction that left no pod running.
		pods := r.Cluster.All[corev1.Pod]()
		if len(pods) != 1 || pods[0].Name == first.Name || r.Running() != 1 || !slices.Equal(r.Cluster.Evictions(), []string{"default/" + first.Name}) {
			r.Errorf("want the first pod evicted and its successor running:\n%s", r.Summary())
		}
	})
}

func TestAPodWhoseSuccessorNeverComesGoesBackToItsReplicaSet(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		first := loneReplica(r)
		stall(r)
		r.Crash()
		r.Start()
		r.Pass(11 * time.Minute)
		pods := r.Cluster.All[corev1.Pod]()
		if len(pods) != 1 || pods[0].Name != first.Name || metav1.GetControllerOf(pods[0]) == nil || len(pods[0].Annotations) != 1 {
			r.Errorf("want the first pod as it was, got %+v:\n%s", pods[0].ObjectMeta, r.Summary())
		}
	})
}

func TestAPodThatSteppedDownGoesWithItsDeployment(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		loneReplica(r)
		stall(r)
		r.Cluster.Delete(r.Cluster.All[appsv1.ReplicaSet]()[0])
		r.Until(15*time.Second, "the pod to go", func() bool { return r.Running() == 0 })
	})
}
