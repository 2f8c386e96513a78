package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/drain"
)

// Unschedulable reports whether only a new machine can help a pod. A gated pod and one that will preempt need none.
func Unschedulable(pod *corev1.Pod) bool {
	if pod.Spec.NodeName != "" || pod.Status.NominatedNodeName != "" || pod.DeletionTimestamp != nil || !drain.Movable(pod) {
		return false
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

// NodeReady reports whether a node exists and is Ready.
func NodeReady(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// HasTaint reports whether a node has a taint with the same key and effect.
func HasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// trim drops what no decision reads. That is most of an object's size, and includes secrets in environment variables.
func trim(obj any) (any, error) {
	if meta, ok := obj.(metav1.Object); ok {
		meta.SetManagedFields(nil)
		delete(meta.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	}
	switch o := obj.(type) {
	case *corev1.Node:
		o.Status.Images = nil
	case *corev1.Pod:
		trimContainers(o.Spec.InitContainers)
		trimContainers(o.Spec.Containers)
		o.Spec.Volumes = slices.Clone(slices.DeleteFunc(o.Spec.Volumes, func(v corev1.Volume) bool {
			return v.Projected != nil || v.Secret != nil || v.ConfigMap != nil || v.DownwardAPI != nil
		}))
		o.Status = corev1.PodStatus{
			Phase: o.Status.Phase, NominatedNodeName: o.Status.NominatedNodeName,
			Conditions: slices.Clone(slices.DeleteFunc(o.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type != corev1.PodScheduled && c.Type != corev1.PodReady
			})),
		}
	}
	return obj, nil
}

func trimContainers(containers []corev1.Container) {
	for i, c := range containers {
		containers[i] = corev1.Container{Name: c.Name, Image: c.Image, Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
	}
}
