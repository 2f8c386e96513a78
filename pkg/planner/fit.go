package planner

import (
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// amounts holds resources in thousandths.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	a := amounts{}
	for name, quantity := range list {
		a[name] = quantity.MilliValue()
	}
	return a
}

func requestsOf(pod *corev1.Pod) amounts {
	a := amountsOf(resource.PodRequests(pod, resource.PodResourcesOptions{}))
	a[corev1.ResourcePods] = 1000
	return a
}

func (a amounts) holds(need amounts) bool {
	for name, amount := range need {
		if amount > 0 && amount > a[name] {
			return false
		}
	}
	return true
}

func (a amounts) take(need amounts) {
	for name, amount := range need {
		a[name] -= amount
	}
}

// room is a node, real or imagined, and what is free on it.
type room struct {
	node *corev1.Node
	free amounts
}

// newRoom counts the daemons that would run on the node and are not there yet.
func newRoom(node *corev1.Node, pods, daemons []*corev1.Pod) room {
	r := room{node: node, free: amountsOf(node.Status.Allocatable)}
	present := map[string]bool{}
	for _, pod := range pods {
		r.free.take(requestsOf(pod))
		present[Workload(pod)] = true
	}
	for _, daemon := range daemons {
		if !present[Workload(daemon)] && selects(daemon, node) && tolerates(daemon, node) {
			r.free.take(requestsOf(daemon))
		}
	}
	return r
}

func (r room) clone() room { return room{node: r.node, free: maps.Clone(r.free)} }

func selects(pod *corev1.Pod, node *corev1.Node) bool {
	match, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return err == nil && match
}

func tolerates(pod *corev1.Pod, node *corev1.Node) bool {
	hard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	_, found := helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, hard, true)
	return !found
}

// Workload returns the namespace and name of what made a pod, such as "default/web".
func Workload(pod *corev1.Pod) string {
	name := pod.Name
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		name = strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	}
	return pod.Namespace + "/" + name
}

// DaemonPod returns a pod as the DaemonSet would create it.
func DaemonPod(set *appsv1.DaemonSet) *corev1.Pod {
	owner := metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: set.Namespace, Name: set.Name, Labels: set.Spec.Template.Labels,
			OwnerReferences: []metav1.OwnerReference{*owner},
		},
		Spec: set.Spec.Template.Spec,
	}
}
