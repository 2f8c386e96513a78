package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/planner"
)

// A promise is kept by Kind and not by pod, so that it also holds for pods that do not exist yet.
const (
	// promises holds what the last plan put on each new machine. Each plan rewrites it.
	promises store.Table[api.MachineName, promise] = "promises"
	// moves holds what is going to be evicted onto each machine.
	moves store.Table[api.MachineName, promise] = "moves"
)

type promise struct {
	Machine api.MachineName `json:"machine"`
	ID      api.MachineID   `json:"id"`
	// Pods counts the pods that the machine is to end up with, those that are there already included.
	Pods map[Kind]int `json:"pods"`
	// From names the nodes that the pods of a move are on.
	From []api.MachineName `json:"from,omitempty"`
}

func (p *promise) of(m *api.Machine) promise {
	if p == nil || p.ID != m.ID {
		return promise{}
	}
	return *p
}

// Kind names pods that can take each other's place.
type Kind string

// KindOf returns a pod's Kind, which its successor shares.
func KindOf(pod *corev1.Pod) Kind {
	switch owner := metav1.GetControllerOfNoCopy(pod); {
	case owner == nil || owner.Kind == "StatefulSet" && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }):
		return Kind("Pod " + pod.Namespace + "/" + pod.Name)
	case owner.Kind == "ReplicaSet" || owner.Kind == "StatefulSet" || owner.Kind == "Job":
		return Kind(owner.Kind + " " + planner.Workload(pod))
	default:
		// Other controllers make pods of several sizes.
		requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
		return Kind(fmt.Sprintf("%s %s %s,%s", owner.Kind, planner.Workload(pod), requests.Cpu(), requests.Memory()))
	}
}

func byKind(pods []*corev1.Pod) map[Kind][]*corev1.Pod {
	kinds := map[Kind][]*corev1.Pod{}
	for _, pod := range pods {
		if drain.Movable(pod) {
			kind := KindOf(pod)
			kinds[kind] = append(kinds[kind], pod)
		}
	}
	return kinds
}

// Promise keeps room on a machine, beside the pods that it has, for the running pods that will be evicted onto it. It
// ends when their nodes are empty or no longer on their way out.
func Promise(tx *store.Tx, m *api.Machine, pods []*corev1.Pod, has ...*corev1.Pod) {
	earlier, there := moves.Get(tx.State, m.Name).of(m), byKind(has)
	move := promise{Machine: m.Name, ID: m.ID, Pods: map[Kind]int{}, From: slices.Clone(earlier.From)}
	maps.Copy(move.Pods, earlier.Pods)
	for kind, alike := range byKind(pods) {
		move.Pods[kind] = max(move.Pods[kind], len(there[kind])) + len(alike)
		for _, pod := range alike {
			move.From = append(move.From, api.MachineName(pod.Spec.NodeName))
		}
	}
	slices.Sort(move.From)
	if move.From = slices.Compact(move.From); len(move.From) > 0 {
		moves.Put(tx, m.Name, &move)
	}
}

// Outstanding reports whether any machine is promised to pods.
func Outstanding(state *store.State) bool { return len(promises.All(state))+len(moves.All(state)) > 0 }

// Awaited reports whether a machine is promised to pods that are not on it yet.
func Awaited(state *store.State, m *api.Machine) bool {
	return len(promises.Get(state, m.Name).of(m).Pods)+len(moves.Get(state, m.Name).of(m).Pods) > 0
}

// SharesMove reports whether a machine and another are to share the pods of one node. The scheduler, left to itself,
// would not divide them as planned.
func SharesMove(state *store.State, m *api.Machine) bool {
	from := moves.Get(state, m.Name).of(m).From
	return slices.ContainsFunc(moves.All(state), func(other *promise) bool {
		return other.Machine != m.Name && slices.ContainsFunc(other.From, func(name api.MachineName) bool { return slices.Contains(from, name) })
	})
}

// deal moves pods from o.Pods to the machines that their Kind was promised. Pods that exist come first in o.Pods, and
// go to the machines that are up.
func (o *Outlook) deal(state *store.State, now time.Time) {
	o.moves = moves.All(state)
	waiting, dealt, podsOn := byKind(o.Pods), map[*corev1.Pod]bool{}, map[api.MachineName][]*corev1.Pod{}
	var awaited []*planner.Node
	for i, node := range o.Nodes {
		name := api.MachineName(node.Name)
		if podsOn[name] = node.Pods; o.fresh[name] != nil && Awaited(state, o.fresh[name]) {
			awaited = append(awaited, &o.Nodes[i])
		}
	}
	slices.SortStableFunc(awaited, func(a, b *planner.Node) int {
		up := func(n *planner.Node) time.Time {
			return cmp.Or(o.fresh[api.MachineName(n.Name)].Reached(api.Ready), now)
		}
		return up(a).Compare(up(b))
	})
	for _, node := range awaited {
		m := o.fresh[api.MachineName(node.Name)]
		planned, move, there := promises.Get(state, m.Name).of(m), moves.Get(state, m.Name).of(m), byKind(node.Pods)
		var leaving []*corev1.Pod
		for _, from := range move.From {
			leaving = append(leaving, podsOn[from]...)
		}
		evictees := byKind(leaving)
		kinds := slices.AppendSeq(slices.Collect(maps.Keys(planned.Pods)), maps.Keys(move.Pods))
		slices.Sort(kinds)
		for _, kind := range slices.Compact(kinds) {
			owed := max(planned.Pods[kind], move.Pods[kind]) - len(there[kind])
			given := waiting[kind][:min(max(owed, 0), len(waiting[kind]))]
			waiting[kind], node.Promised = waiting[kind][len(given):], append(node.Promised, given...)
			for _, pod := range given {
				dealt[pod] = true
			}
			toCome := max(move.Pods[kind]-len(there[kind])-len(given), 0)
			for _, pod := range evictees[kind][:min(toCome, len(evictees[kind]))] {
				node.Pods = append(node.Pods, standIn(pod))
			}
		}
	}
	o.Pods = slices.DeleteFunc(o.Pods, func(pod *corev1.Pod) bool { return dealt[pod] })
}

// standIn takes up the room of a pod's successor. It has no labels, as the pod still counts for spread where it runs.
func standIn(pod *corev1.Pod) *corev1.Pod {
	s := &corev1.Pod{Namespace: pod.Namespace, Name: pod.Name + "-successor", Spec: pod.Spec}
	s.Spec.Affinity, s.Spec.TopologySpreadConstraints, s.Spec.Volumes = nil, nil, nil
	return s
}

// IsStandIn reports whether a pod of a planner.Node only keeps room for one that is yet to be evicted.
func IsStandIn(pod *corev1.Pod, node planner.Node) bool { return pod.Spec.NodeName != node.Name }

// Record replaces the promises by a plan's places for the Outlook's pods. bought holds the machines that the
// transaction adds. Promises that need no more keeping are dropped.
func (o *Outlook) Record(tx *store.Tx, places map[api.MachineName][]*corev1.Pod, bought []*api.Machine) {
	kept, podsOn := map[api.MachineName]bool{}, map[api.MachineName][]*corev1.Pod{}
	for _, node := range o.Nodes {
		podsOn[api.MachineName(node.Name)] = node.Pods
	}
	for _, m := range slices.AppendSeq(slices.Clone(bought), maps.Values(o.fresh)) {
		if len(places[m.Name]) == 0 {
			continue
		}
		p, there := promise{Machine: m.Name, ID: m.ID, Pods: map[Kind]int{}}, byKind(podsOn[m.Name])
		for kind, pods := range byKind(places[m.Name]) {
			p.Pods[kind] = len(there[kind]) + len(pods)
		}
		promises.Put(tx, m.Name, &p)
		kept[m.Name] = true
	}
	for _, p := range promises.All(tx.State) {
		if !kept[p.Machine] {
			promises.Delete(tx, p.Machine)
		}
	}
	for _, move := range o.moves {
		draining := slices.ContainsFunc(move.From, func(name api.MachineName) bool {
			from := records.Machines.Get(tx.State, name)
			return from != nil && from.Outgoing() && slices.ContainsFunc(podsOn[name], drain.Movable)
		})
		if !draining || o.fresh[move.Machine] == nil {
			moves.Delete(tx, move.Machine)
		}
	}
}
