package capacity

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/planner"
)

// selfManagedStart is how long pods wait for a self-managed machine to come up, as it has no deadline of its own.
const selfManagedStart = 10 * time.Minute

// passingTaints are on a new node for a while without any Fleet naming them.
var passingTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable,
	"node.cloudprovider.kubernetes.io/uninitialized", "node.cilium.io/agent-not-ready", "ebs.csi.aws.com/agent-not-ready",
}

// Deadline returns until when a machine may still be getting ready for pods.
func Deadline(m *api.Machine) time.Time {
	if m.SelfManaged() {
		return m.Started().Add(selfManagedStart)
	}
	return m.JoinBy
}

// promisable reports whether pods can be promised a machine: it is coming up or has only just done so, or pods are being
// moved to it or past it. node is nil if it has none.
func promisable(state *store.State, m *api.Machine, node *corev1.Node, now time.Time) bool {
	switch {
	case m.Role != api.Worker || m.Outgoing() || m.Notice != nil || m.Held:
		return false
	case m.Phase.Starting():
		return !m.SelfManaged() || now.Before(Deadline(m))
	}
	return m.Phase == api.Ready && kube.NodeReady(node) &&
		(now.Before(Deadline(m)) || kube.HasTaint(node, api.StartupTaint) || kube.HasTaint(node, api.FenceTaint) || moves.Get(state, m.Name) != nil)
}

func (s *Survey) addNodes(o *Outlook, state *store.State, pods []*corev1.Pod, now time.Time, buying bool) {
	byNode := map[string][]*corev1.Pod{}
	for _, pod := range pods {
		if !drain.Finished(pod) {
			byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], pod)
		}
	}
	o.fresh = map[api.MachineName]*api.Machine{}
	listed := map[api.MachineName]bool{}
	var lastResorts []planner.Node
	var lessons map[lessonKey]*lesson
	for _, m := range records.Running(state) {
		node := s.View.NodeOf(m)
		n := planner.Node{Node: node, Pods: byNode[string(m.Name)]}
		switch {
		case promisable(state, m, node, now):
			if node == nil {
				if lessons == nil {
					lessons = s.lessons(state, now)
				}
				n.Node = expectedNode(m, o.Scheduling, lessons[lessonKey{m.Fleet, m.InstanceType}])
			}
			if n.Node = withoutTaints(n.Node, m, now); !m.SelfManaged() && (m.Phase.Starting() || now.Before(m.JoinBy)) {
				n.Offer = &m.Offer
			}
			if n.Closed = n.Spec.Unschedulable; !n.Closed {
				o.fresh[m.Name] = m
			}
		case buying && m.Notice != nil && m.Replacement == nil && !compensates(state, m):
			// The Fleet wants nothing bought until the server is gone, so until then its pods seem to have room.
			n.Node, n.Offer = expectedNode(m, o.Scheduling, nil), &m.Offer
			n.Pods = slices.DeleteFunc(n.Pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
			if node != nil {
				n.Status.Allocatable = node.Status.Allocatable
			}
		case node != nil:
			n.Closed = closed(node) || m.Outgoing() || m.Notice != nil
		default:
			continue
		}
		// The planner takes the first node that has room, and a fenced one may well go next.
		if listed[m.Name] = true; node != nil && kube.HasTaint(node, api.FenceTaint) && !Awaited(state, m) {
			lastResorts = append(lastResorts, n)
		} else {
			o.Nodes = append(o.Nodes, n)
		}
	}
	o.Nodes = append(o.Nodes, lastResorts...)
	for _, node := range s.View.Nodes() {
		if !listed[api.MachineName(node.Name)] {
			o.Nodes = append(o.Nodes, planner.Node{Node: node, Pods: byNode[node.Name], Closed: closed(node)})
		}
	}
}

func compensates(state *store.State, m *api.Machine) bool {
	fleet := records.Fleets.Get(state, m.Fleet)
	return fleet == nil || fleet.Spec.Spot.Compensates()
}

func closed(node *corev1.Node) bool {
	return node.Spec.Unschedulable || node.DeletionTimestamp != nil || !kube.NodeReady(node)
}

func expectedNode(m *api.Machine, scheduling api.Scheduling, learned *lesson) *corev1.Node {
	labels, allocatable := m.NodeLabels(), scheduling.Allocatable(&m.Offer)
	labels[corev1.LabelHostname] = string(m.Name)
	maps.Copy(allocatable, learned.about(&m.Offer, scheduling))
	return &corev1.Node{
		Name: string(m.Name), Labels: labels,
		Spec:   corev1.NodeSpec{Taints: api.NodeTaints(m.Template.Taints)},
		Status: corev1.NodeStatus{Allocatable: allocatable},
	}
}

// passing reports whether a taint of a new node goes without Drover or the operator doing anything.
func passing(t corev1.Taint, m *api.Machine) bool {
	return slices.Contains(passingTaints, t.Key) ||
		slices.ContainsFunc(m.Template.StartupTaints, func(s api.Taint) bool { return s.Key == t.Key && s.Effect == t.Effect })
}

// withoutTaints drops the taints that will go, which must not cause a second purchase.
func withoutTaints(node *corev1.Node, m *api.Machine, now time.Time) *corev1.Node {
	inTime := m.Phase.Starting() || now.Before(Deadline(m))
	settled := *node
	settled.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return t.Key == api.StartupTaint.Key || t.Key == api.FenceTaint.Key || inTime && passing(t, m)
	})
	return &settled
}

// Tainted returns the key of a startup taint that another component has yet to remove, or "".
func Tainted(m *api.Machine, node *corev1.Node) string {
	for _, t := range node.Spec.Taints {
		if passing(t, m) {
			return t.Key
		}
	}
	return ""
}

// Lacks says what a Ready machine's node still needs before all of it can be used, or returns "".
func Lacks(m *api.Machine, node *corev1.Node) string {
	if key := Tainted(m, node); key != "" {
		return fmt.Sprintf("its startup taint %s has not been removed", key)
	}
	if gpus := node.Status.Allocatable[api.ResourceGPU]; !m.SelfManaged() && m.GPUs > 0 && gpus.IsZero() {
		return "it advertises no GPU, which takes NVIDIA's driver and device plugin"
	}
	return ""
}

// Usable reports whether a machine can take the pods that it was bought for. Its own startup taint may still be on.
func (s *Survey) Usable(m *api.Machine) bool {
	node := s.View.NodeOf(m)
	return m.Phase == api.Ready && kube.NodeReady(node) && Lacks(m, node) == ""
}

// Settling reports whether pods are still on their way to a machine, so that it is not idle even if it is empty.
func (s *Survey) Settling(state *store.State, m *api.Machine) bool {
	node := s.View.NodeOf(m)
	return Awaited(state, m) || node != nil && kube.HasTaint(node, api.StartupTaint)
}
