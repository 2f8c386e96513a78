package capacity

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/pkg/planner"
)

// templateGeneration labels a DaemonSet's pod with the version of the template that it was made from.
const templateGeneration = "pod-template-generation"

// daemons returns the pod that each DaemonSet would put on a new node. Its size is that of the set's newest pod, to
// which admission may have added default requests or a sidecar.
func daemons(sets []*appsv1.DaemonSet, pods []*corev1.Pod) (daemons []*corev1.Pod) {
	newest := map[types.UID]*corev1.Pod{}
	for _, pod := range pods {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" && kube.Newer(pod, newest[owner.UID]) {
			newest[owner.UID] = pod
		}
	}
	for _, set := range sets {
		if set.DeletionTimestamp != nil {
			continue
		}
		daemon := planner.DaemonPod(set)
		if made := newest[set.UID]; made != nil && made.Labels[templateGeneration] == set.Annotations[appsv1.DeprecatedTemplateGeneration] {
			daemon.Spec.InitContainers, daemon.Spec.Containers, daemon.Spec.Overhead = made.Spec.InitContainers, made.Spec.Containers, made.Spec.Overhead
		}
		daemons = append(daemons, daemon)
	}
	return daemons
}
