package planner

import (
	"slices"
	"strconv"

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
	notes  map[*corev1.Pod]string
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
	kept := s.keepPromises(pods, groups, promised)
	for i, pod := range pods {
		if i >= len(kept) || !kept[i] {
			groups[i].waiting = append(groups[i].waiting, pod)
		}
	}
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
		filters: map[string]*filter{}, looksAt: map[string]bool{}, notes: map[*corev1.Pod]string{},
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

func (s *solver) keepPromises(pods []*corev1.Pod, groups []*group, nodes []int) (kept []bool) {
	var moves []move
	for i, node := range nodes {
		moves = append(moves, move{group: groups[i], host: s.hosts[node]})
	}
	kept = make([]bool, len(moves))
	for _, i := range s.carryOut(moves) {
		kept[i] = true
		s.give(groups[i], moves[i].host, pods[i])
	}
	return kept
}

// round drafts a place for the waiting pods, buys the machines, and then checks each move against the machines that
// were really bought. It reports whether any pod got a place.
func (s *solver) round(relaxed bool) bool {
	s.restock()
	before := make([]census, len(s.peers.tallies))
	for i, t := range s.peers.tallies {
		before[i] = t.clone()
	}
	undo := func(moves []move) {
		for i, t := range s.peers.tallies {
			t.census = before[i].clone()
		}
		for _, m := range moves {
			if m.host != nil {
				m.host.free.add(m.group.size, 1)
			}
		}
	}
	d := draft{solver: s, relaxed: relaxed, opened: map[*tally]int{}}
	d.run()
	undo(d.moves)
	bought, moves := s.buy(d.parcels), d.moves
	for i, m := range moves {
		if m.parcel != nil && m.copy < len(m.parcel.hosts) {
			moves[i].host = m.parcel.hosts[m.copy]
		}
	}
	for {
		for _, h := range bought {
			s.start(h)
		}
		made, used := make([]move, 0, len(moves)), map[*host]bool{}
		for _, i := range s.carryOut(moves) {
			made, used[moves[i].host] = append(made, moves[i]), true
		}
		// A machine that got no pod is not bought, and then is no domain of a spread either.
		wanted := len(bought)
		if bought, moves = slices.DeleteFunc(bought, func(h *host) bool { return !used[h] }), made; len(bought) == wanted {
			break
		}
		undo(moves)
	}
	for _, m := range moves {
		s.give(m.group, m.host, m.group.waiting[0])
		m.group.waiting = m.group.waiting[1:]
	}
	for _, h := range bought {
		s.pay(h)
	}
	return len(moves) > 0
}

// start makes an empty node of a machine that is bought.
func (s *solver) start(h *host) {
	if h.free = slices.Clone(h.bought.free); len(s.peers.tallies) == 0 {
		return
	}
	s.named++
	s.locate(h, unnamed+strconv.Itoa(s.named))
	for _, daemon := range h.bought.site.residents {
		daemon.enter(&h.place)
	}
}

// carryOut makes the moves that the scheduler would accept, and returns their indices. A move that is refused is tried
// again after the others.
func (s *solver) carryOut(moves []move) (made []int) {
	waiting := make([]int, 0, len(moves))
	for i, m := range moves {
		if m.host != nil && !m.host.closed && m.group.held == "" {
			waiting = append(waiting, i)
		}
	}
	for before := -1; before < len(made); {
		before = len(made)
		waiting = slices.DeleteFunc(waiting, func(i int) bool {
			if s.refusal(moves[i].group, moves[i].host) != "" {
				return false
			}
			s.occupy(moves[i].group, moves[i].host)
			made = append(made, i)
			return true
		})
	}
	return made
}

func (s *solver) give(g *group, h *host, pod *corev1.Pod) {
	h.given = append(h.given, pod)
	if note := g.note(&h.place); note != "" {
		s.notes[pod] = note
	}
}

// pay counts a machine against the limits. One that lost some of its pods is swapped for a smaller one first.
func (s *solver) pay(h *host) {
	was := h.bought
	taken := slices.Clone(was.free).add(h.free, -1)
	if c := was.site.cheapest(taken); c.price < was.price && c.offer.CPU <= was.offer.CPU && c.offer.GPUs <= was.offer.GPUs {
		h.bought, h.free = c, slices.Clone(c.free).add(taken, -1)
	}
	pool := &s.in.Pools[was.site.pool]
	pool.Used, s.in.Used = pool.Used.With(h.bought.offer), s.in.Used.With(h.bought.offer)
	s.hosts = append(s.hosts, h)
}

func (s *solver) plan() Plan {
	plan := Plan{Placed: map[api.MachineName][]*corev1.Pod{}, Notes: s.notes}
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
