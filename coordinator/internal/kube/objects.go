package kube

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/drain"
)

// Unschedulable reports whether only a new machine can help a pod. A gated pod and one that will preempt need none.
func Unschedulable(pod *corev1.Pod) bool {
	verdict := Verdict(pod)
	return seeksNode(pod) && verdict != nil && verdict.Reason == corev1.PodReasonUnschedulable
}

// Queued reports whether the default scheduler has yet to look at a pod.
func Queued(pod *corev1.Pod) bool {
	return seeksNode(pod) && Verdict(pod) == nil && cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName) == corev1.DefaultSchedulerName
}

func seeksNode(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.Status.NominatedNodeName == "" && len(pod.Spec.SchedulingGates) == 0 &&
		pod.DeletionTimestamp == nil && drain.Movable(pod)
}

// Verdict returns what the scheduler has said of a pod that has no node, or nil.
func Verdict(pod *corev1.Pod) *corev1.PodCondition {
	for i, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// Newer reports whether a pod was created after another, which may be nil. Names order those of one second.
func Newer(pod, than *corev1.Pod) bool {
	return than == nil || cmp.Or(pod.CreationTimestamp.Compare(than.CreationTimestamp.Time), cmp.Compare(pod.Name, than.Name)) > 0
}

// Requiring returns a copy of an affinity that also requires something of a node's labels.
func Requiring(affinity *corev1.Affinity, r corev1.NodeSelectorRequirement) *corev1.Affinity {
	a := cmp.Or(affinity.DeepCopy(), &corev1.Affinity{})
	a.NodeAffinity = cmp.Or(a.NodeAffinity, &corev1.NodeAffinity{})
	required := &a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if *required == nil {
		*required = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{r}}}}
		return a
	}
	for i := range (*required).NodeSelectorTerms {
		term := &(*required).NodeSelectorTerms[i]
		// An empty term matches no node, and must not start to.
		if len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			term.MatchExpressions = append(term.MatchExpressions, r)
		}
	}
	return a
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
