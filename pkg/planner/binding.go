package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
)

// Admit rechecks pods against one node of the Input, in order, leaving room for the daemons that are not there yet.
// The Input's own Pods, Pools and promises play no part.
func Admit(in Input, name api.MachineName, pods []*corev1.Pod) (fit []*corev1.Pod, refused []Unplaced) {
	i := slices.IndexFunc(in.Nodes, func(n Node) bool { return n.Name == string(name) })
	var r room
	if i >= 0 {
		r = newRoom(in.Nodes[i].Node, in.Nodes[i].Pods, in.Daemons)
	}
	for _, pod := range pods {
		n, cause := need{pod: pod, requests: requestsOf(pod)}, "the node is gone"
		if i >= 0 {
			cause = r.refusal(n, false)
		}
		if cause != "" {
			refused = append(refused, Unplaced{Pod: pod, Reason: cause})
			continue
		}
		r.free.take(n.requests)
		fit = append(fit, pod)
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

func hasRequiredPeers(pod *corev1.Pod) bool {
	hard := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }
	return slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, hard) || len(affinityTerms(pod))+len(antiAffinityTerms(pod)) > 0
}

func affinityTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func antiAffinityTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// claimName returns the claim behind a volume, or "" when it has none.
func claimName(pod *corev1.Pod, volume *corev1.Volume) string {
	switch {
	case volume.PersistentVolumeClaim != nil:
		return volume.PersistentVolumeClaim.ClaimName
	case volume.Ephemeral != nil:
		return pod.Name + "-" + volume.Name
	}
	return ""
}

// NamesArch reports whether the pod itself says which architectures it runs on.
func NamesArch(pod *corev1.Pod) bool { return namesArch(pod) }
