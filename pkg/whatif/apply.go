package whatif

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// Apply adds the files' objects to a cluster. A workload that runs there already is replaced, and its new pods stay on
// the old ones' nodes where they fit. Fleets and Settings are left to the caller.
func (f *Files) Apply(in *planner.Input) error {
	admission := f.admission()
	workloads, err := f.workloads(admission)
	if err != nil {
		return err
	}
	in.Namespaces = merged(in.Namespaces, all[*corev1.Namespace](f))
	// What the cluster has bound stays bound.
	in.Storage.Claims = merged(all[*corev1.PersistentVolumeClaim](f), in.Storage.Claims)
	in.Storage.Volumes = merged(all[*corev1.PersistentVolume](f), in.Storage.Volumes)
	in.Storage.Classes = merged(in.Storage.Classes, all[*storagev1.StorageClass](f))
	in.Storage.CSINodes = merged(in.Storage.CSINodes, all[*storagev1.CSINode](f))
	for _, set := range all[*appsv1.DaemonSet](f) {
		daemon := planner.DaemonPod(set)
		admission.admit(daemon)
		in.Daemons = merged(in.Daemons, []*corev1.Pod{daemon})
	}
	f.addNodes(in)
	f.addPods(in, admission)
	return addReplicas(in, workloads, f.vacate(in))
}

// merged returns the objects of both lists. Of two with one name, the second list's counts.
func merged[T metav1.Object](under, over []T) []T {
	id := func(o T) identity {
		// Objects without a namespace are given the default one when they are read.
		if o.GetNamespace() == metav1.NamespaceDefault {
			return identity{name: o.GetName()}
		}
		return identity{namespace: o.GetNamespace(), name: o.GetName()}
	}
	replaced := map[identity]bool{}
	for _, o := range over {
		replaced[id(o)] = true
	}
	return append(slices.DeleteFunc(slices.Clone(under), func(o T) bool { return replaced[id(o)] }), over...)
}

func (f *Files) addNodes(in *planner.Input) {
	known := map[string]bool{}
	for _, n := range in.Nodes {
		known[n.Name] = true
	}
	in.Nodes = slices.Clone(in.Nodes)
	for _, node := range all[*corev1.Node](f) {
		if known[node.Name] {
			continue
		}
		if node.Status.Allocatable == nil {
			node.Status.Allocatable = node.Status.Capacity
		}
		if _, stated := node.Status.Allocatable[corev1.ResourcePods]; !stated && node.Status.Allocatable != nil {
			node.Status.Allocatable[corev1.ResourcePods] = api.Scheduling{}.Allocatable(&api.Offer{})[corev1.ResourcePods]
		}
		down := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
		})
		in.Nodes = append(in.Nodes, planner.Node{Node: node, Closed: node.Spec.Unschedulable || down})
	}
}

// addPods puts the files' pods on their nodes. One whose node is not there needs a place, unless something else in the
// files stands for it.
func (f *Files) addPods(in *planner.Input, admission admission) {
	nodes, running := map[string]*planner.Node{}, map[identity]bool{}
	for i, n := range in.Nodes {
		nodes[n.Name] = &in.Nodes[i]
		for _, pod := range n.Pods {
			running[identity{"Pod", pod.Namespace, pod.Name}] = true
		}
	}
	for _, pod := range all[*corev1.Pod](f) {
		self := identity{"Pod", pod.Namespace, pod.Name}
		if running[self] || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		admission.admit(pod)
		owner := metav1.GetControllerOfNoCopy(pod)
		if node := nodes[pod.Spec.NodeName]; node != nil {
			node.Pods = append(slices.Clip(node.Pods), pod)
		} else if pod.DeletionTimestamp == nil && f.ownerOf(pod, "Pod") == self && (owner == nil || owner.Kind != "DaemonSet" && owner.Kind != "Node") {
			in.Pods = append(in.Pods, pod)
		}
	}
}

// seat is where a pod that is to be replaced ran.
type seat struct {
	node *planner.Node
	pod  string
}

// vacate takes the pods of the files' controllers off the nodes.
func (f *Files) vacate(in *planner.Input) map[identity][]seat {
	seats := map[identity][]seat{}
	for i := range in.Nodes {
		node := &in.Nodes[i]
		node.Pods = slices.DeleteFunc(slices.Clone(node.Pods), func(pod *corev1.Pod) bool {
			owner := f.ownerOf(pod, "Pod")
			if owner.kind != "Pod" {
				seats[owner] = append(seats[owner], seat{node, pod.Name})
			}
			return owner.kind != "Pod"
		})
	}
	return seats
}

func addReplicas(in *planner.Input, workloads []workload, seats map[identity][]seat) error {
	var claims []*corev1.PersistentVolumeClaim
	stateful := 0
	for _, w := range workloads {
		free, ownVolumes := seats[w.identity()], w.stateful()
		if ownVolumes {
			if stateful += w.replicas; stateful > MaxStatefulPods {
				return w.doc.Blame(fmt.Errorf("this brings the pods with volumes of their own to %d: a plan takes at most %d", stateful, MaxStatefulPods))
			}
		}
		for n := range w.replicas {
			pod := w.pod
			if ownVolumes || len(free) > 0 {
				var own []*corev1.PersistentVolumeClaim
				pod, own = w.replica(n)
				claims = append(claims, own...)
			}
			if len(free) == 0 {
				in.Pods = append(in.Pods, pod)
				continue
			}
			at := 0
			if w.kind == "StatefulSet" {
				at = max(slices.IndexFunc(free, func(s seat) bool { return s.pod == pod.Name }), 0)
			} else {
				pod.Name = free[0].pod
			}
			free[at].node.Promised = append(slices.Clip(free[at].node.Promised), pod)
			free[at], free = free[0], free[1:]
		}
	}
	in.Storage.Claims = merged(claims, in.Storage.Claims)
	return nil
}

// HasPods reports whether the files hold a pod, or anything that makes a number of them.
func (f *Files) HasPods() bool {
	return slices.ContainsFunc(f.objects, func(o object) bool {
		template, _ := templateOf(o.Object)
		return template != nil || o.kind == "Pod"
	})
}

// Pods returns every pod that an Input wants a place for, the replicas that share one object once.
func Pods(in planner.Input) []*corev1.Pod {
	pods := slices.Compact(slices.Clone(in.Pods))
	for _, n := range in.Nodes {
		pods = append(pods, n.Promised...)
	}
	return pods
}
