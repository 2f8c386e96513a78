package drain

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/api"
)

// Finished reports whether a pod has ended and holds no resources.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Daemon reports whether a pod belongs to its node: a DaemonSet's pod or a static one.
func Daemon(pod *corev1.Pod) bool {
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static {
		return true
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// Movable reports whether a drain has to remove the pod.
func Movable(pod *corev1.Pod) bool { return !Finished(pod) && !Daemon(pod) }

// Bare reports whether nothing would take a pod's place after an eviction.
func Bare(pod *corev1.Pod) bool {
	return Movable(pod) && metav1.GetControllerOfNoCopy(pod) == nil && pod.Annotations[api.AnnotationSteppedDown] == ""
}

// Protection says why a pod must not be evicted to save money, or returns "".
func Protection(pod *corev1.Pod, now time.Time) string {
	safeToEvict := pod.Annotations[api.AnnotationSafeToEvict]
	switch {
	case !Movable(pod) || pod.DeletionTimestamp != nil:
		return ""
	case asksForPeace(pod, now):
		return "is annotated " + api.AnnotationDoNotDisrupt
	case safeToEvict == "false":
		return "is annotated " + api.AnnotationSafeToEvict + "=false"
	case safeToEvict != "true" && Bare(pod):
		return "has no controller to recreate it"
	}
	return ""
}

// asksForPeace reads do-not-disrupt as Karpenter does: "true", or a time from the pod's start.
func asksForPeace(pod *corev1.Pod, now time.Time) bool {
	value, annotated := pod.Annotations[api.AnnotationDoNotDisrupt]
	if !annotated || value == "true" {
		return annotated
	}
	period, err := time.ParseDuration(value)
	if err != nil || period <= 0 {
		return false
	}
	start := pod.Status.StartTime
	return start.IsZero() || now.Sub(start.Time) < period
}
