package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/pkg/api"
)

// mostRounds bounds how often the pods that are left over are planned again. Nearly all plans take one round.
const mostRounds = 12

// solver is one call's view of the Input.
type solver struct {
	in      Input
	storage *storage
	dims    dimensions
	onePod  vector
	// shortOf describes the nodes that lack each dimension.
	shortOf []string

	groups, daemons []*group
	filters         map[string]*filter
	// looksAt holds the node labels that some filter reads.
	looksAt map[string]bool
	peers   peers
	// aloof holds the running pods that have anti-affinity.
	aloof []resident

	hosts  []*host
	byName map[string]*host
	sites  []*site
	named  int

	// moves is the plan so far, in an order that the scheduler accepts. start is the tallies before any of it.
	moves []move
	start []census
}

// Solve uses the room on the Input's nodes, and buys the cheapest machines that it finds for the other pods.
//
// With all those machines present, there is an order in which kube-scheduler accepts every pod where the plan has it.
func Solve(in Input) Plan {
	pods, promised := withPromised(in)
	s, groups := newSolver(in, pods)
	for _, pod := range pods {
		if h := s.nominated(pod); h != nil {
			s.dims.charge(s.free(h), requestOf(pod), -1)
		}
	}
	s.start = s.peers.save()
	promises := make([]move, len(promised))
	for i, pod := range pods {
		if i < len(promised) {
			promises[i] = move{pod: pod, group: groups[i], host: s.hosts[promised[i]]}
		} else {
			groups[i].waiting = append(groups[i].waiting, pod)
		}
	}
	s.moves = s.carryOut(promises)
	if s.anyWaiting() {
		s.addSites()
	}
	for round := 0; round < mostRounds && s.anyWaiting(); round++ {
		if !s.round(round > 0) && round > 0 {
			break
		}
	}
	return s.plan()
}

// withPromised lists every pod to plan once, the promised ones first, and the index of the node that each was promised.
func withPromised(in Input) (pods []*corev1.Pod, nodes []int) {
	listed := map[types.NamespacedName]bool{}
	for i, n := range in.Nodes {
		for _, pod := range n.Promised {
			if name := (types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}); !listed[name] {
				listed[name], pods, nodes = true, append(pods, pod), append(nodes, i)
			}
		}
	}
	if pods == nil {
		return in.Pods, nil
	}
	for _, pod := range in.Pods {
		if !listed[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] {
			pods = append(pods, pod)
		}
	}
	return pods, nodes
}

// newSolver also returns the group of each pod.
func newSolver(in Input, pods []*corev1.Pod) (*solver, []*group) {
	in.Pools = slices.Clone(in.Pools)
	s := &solver{
		in: in, storage: newStorage(in.Storage), dims: dimensions{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods},
		filters: map[string]*filter{}, looksAt: map[string]bool{},
		peers: peers{byKey: map[string]*tally{}, namespaces: indexed(in.Namespaces, (*corev1.Namespace).GetName)},
	}
	s.addHosts()
	grouper, groups := s.newGrouper(pods), make([]*group, len(pods))
	for i, pod := range pods {
		groups[i] = grouper.of(pod)
	}
	for _, pod := range in.Daemons {
		s.daemons = append(s.daemons, &group{pod: pod, request: requestOf(pod)})
	}
	s.onePod = s.dims.charge(s.dims.zero(), request{}, 1)
	for _, name := range s.dims {
		s.shortOf = append(s.shortOf, shortOf(name))
	}
	for _, g := range slices.Concat(s.groups, s.daemons) {
		g.size, g.wishes = s.dims.charge(s.dims.zero(), g.request, 1), s.wishesOf(g)
	}
	for _, g := range s.groups {
		g.rules = s.rulesOf(g)
	}
	for _, g := range s.daemons {
		g.apart = s.antiAffinityOf(g.pod)
	}
	s.countResidents()
	return s, groups
}

func (s *solver) anyWaiting() bool {
	return slices.ContainsFunc(s.groups, func(g *group) bool { return len(g.waiting) > 0 && g.held == "" })
}

func (s *solver) plan() Plan {
	plan := Plan{Placed: map[api.MachineName][]*corev1.Pod{}, Notes: map[*corev1.Pod]string{}}
	for _, m := range s.moves {
		m.host.given = append(m.host.given, m.pod)
		if note := m.group.note(&m.host.place); note != "" {
			plan.Notes[m.pod] = note
		}
	}
	for _, h := range s.hosts {
		if h.bought != nil {
			plan.Machines = append(plan.Machines, Machine{Fleet: s.in.Pools[h.bought.site.pool].Fleet, Offer: h.bought.offer, Pods: h.given})
		} else if len(h.given) > 0 {
			plan.Placed[api.MachineName(h.node.Name)] = h.given
		}
	}
	for _, g := range s.groups {
		if len(g.waiting) > 0 {
			reason, removed := s.explain(g)
			for _, pod := range g.waiting {
				plan.Unplaced = append(plan.Unplaced, Unplaced{Pod: pod, Reason: reason, Removed: removed})
			}
		}
	}
	return plan
}
