package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
)

// Admit rechecks pods against one node of the Input, in order, leaving room for the daemons that are not there yet.
// The Input's own Pods, Pools and promises play no part.
func Admit(in Input, name api.MachineName, pods []*corev1.Pod) (fit []*corev1.Pod, refused []Unplaced) {
	s, groups := newSolver(in, pods)
	h := s.host(string(name))
	for i, pod := range pods {
		var cause string
		switch g := groups[i]; {
		case h == nil:
			cause = "the node is gone"
		case g.held != "":
			cause = g.held
		case s.refusal(g, h) != "":
			cause = "the node is one " + s.refusal(g, h)
		default:
			s.occupy(g, h)
			fit = append(fit, pod)
			continue
		}
		refused = append(refused, Unplaced{Pod: pod, Reason: cause})
	}
	return fit, refused
}

// NeedsScheduler says why only a scheduler may bind the pod, or returns "" when anyone may.
func NeedsScheduler(pod *corev1.Pod, storage Storage) string {
	spec := &pod.Spec
	switch {
	case spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName:
		return "it names the scheduler " + spec.SchedulerName
	case len(spec.SchedulingGates) > 0:
		return "it has a scheduling gate"
	case len(spec.ResourceClaims) > 0:
		return "it has resource claims"
	case hasRequiredPeers(pod):
		return "it has rules about other pods"
	}
	for i := range spec.Volumes {
		name := claimName(pod, &spec.Volumes[i])
		bound := func(c *corev1.PersistentVolumeClaim) bool {
			return c.Namespace == pod.Namespace && c.Name == name && c.Status.Phase == corev1.ClaimBound &&
				c.DeletionTimestamp == nil && !slices.Contains(c.Spec.AccessModes, corev1.ReadWriteOncePod)
		}
		if name != "" && !slices.ContainsFunc(storage.Claims, bound) {
			return "its volume claim " + name + " is not bound, or is for one pod only"
		}
	}
	return ""
}
