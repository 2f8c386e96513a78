package repack

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/planner"
)

type search struct {
	Input
	byName map[api.MachineName]*Machine
	kept   map[api.MachineName]string
	// related is set if some pod's place depends on where others are.
	related bool
}

func newSearch(in Input) *search {
	s := &search{Input: in, byName: map[api.MachineName]*Machine{}, kept: map[api.MachineName]string{}}
	if s.Solve == nil {
		s.Solve = func(in planner.Input, _ ...api.MachineName) planner.Plan { return planner.Solve(in) }
	}
	prices := newPrices(in.Cluster.Pools)
	for _, m := range in.Machines {
		m.cost, m.waste = prices.appraise(m)
		s.byName[m.Name] = m
	}
	s.related = slices.ContainsFunc(in.Cluster.Nodes, func(n planner.Node) bool {
		return slices.ContainsFunc(n.Pods, related) || slices.ContainsFunc(n.Promised, related)
	})
	return s
}

func related(pod *corev1.Pod) bool {
	a := pod.Spec.Affinity
	return len(pod.Spec.TopologySpreadConstraints) > 0 || a != nil && (a.PodAffinity != nil || a.PodAntiAffinity != nil)
}

// doomed reports whether a machine is likely to go in a later step.
func (s *search) doomed(m *Machine) bool {
	return m != nil && m.Soon && !m.Tried && !m.Moved && m.waste >= s.MinSaving
}

func names(machines []*Machine) (names []api.MachineName) {
	for _, m := range machines {
		names = append(names, m.Name)
	}
	return names
}

func costOf(machines []*Machine) (sum api.Money) {
	for _, m := range machines {
		sum += m.cost
	}
	return sum
}

// without returns the cluster with a group's pods to place, and the doomed machines open to them or not.
func (s *search) without(group []*Machine, useDoomed bool) planner.Input {
	going := map[string]bool{}
	for _, m := range group {
		going[string(m.Name)] = true
	}
	in := s.Cluster
	in.Pods, in.Nodes = slices.Clone(s.Headroom), nil
	var doomed []planner.Node
	for _, node := range s.Cluster.Nodes {
		m := s.byName[api.MachineName(node.Name)]
		isDoomed := s.doomed(m)
		node.Closed = node.Closed || isDoomed && !useDoomed || m != nil && m.Fleeting && !group[0].Underused
		switch {
		case going[node.Name]:
			in.Pods = append(in.Pods, Moving(node.Pods)...)
		case node.Closed && !s.related:
		case isDoomed:
			doomed = append(doomed, node)
		default:
			in.Nodes = append(in.Nodes, node)
		}
	}
	in.Nodes = append(in.Nodes, doomed...)
	return in
}

// Moving returns those of a node's pods that would need another place without it.
func Moving(pods []*corev1.Pod) (moving []*corev1.Pod) {
	for _, pod := range pods {
		if drain.Movable(pod) && pod.DeletionTimestamp == nil {
			moving = append(moving, pod)
		}
	}
	return moving
}

// plan returns the step that a plan for a group's pods makes, or why it makes none.
func (s *search) plan(group []*Machine, in planner.Input) (*Step, string) {
	plan := s.Solve(in, names(group)...)
	for _, u := range plan.Unplaced {
		switch {
		case u.Pod.Spec.NodeName != "":
			return nil, fmt.Sprintf("pod %s/%s fits on no other machine", u.Pod.Namespace, u.Pod.Name)
		case slices.Contains(s.Headroom, u.Pod) && u.Pod.Spec.NodeSelector[api.LabelFleet] == string(s.Fleet):
			return nil, "it provides its Fleet's headroom"
		}
	}
	madeUp := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }
	step := &Step{Old: group, New: plan.Machines, Onto: map[api.MachineName][]*corev1.Pod{}, Saving: costOf(group) - plan.HourlyCost()}
	for i, wanted := range step.New {
		step.New[i].Pods = slices.DeleteFunc(wanted.Pods, madeUp)
	}
	for name, pods := range plan.Placed {
		if pods = slices.DeleteFunc(pods, madeUp); len(pods) > 0 {
			step.Onto[name] = pods
			// An empty machine would have gone by itself.
			if m := s.byName[name]; m != nil && m.Load.Pods == 0 {
				step.Saving -= m.cost
			}
		}
	}
	if len(step.New) == 0 && step.Saving < costOf(group).Times(s.MinSaving) {
		return nil, "its pods fit only on an empty machine, which is no cheaper"
	}
	if group[0].Moved && len(step.New) == 0 && step.Saving < costOf(s.Machines).Times(trifle/float64(len(s.Machines))) {
		return nil, "its pods have been moved here, and it costs too little to move them again"
	}
	s.fence(step, func(api.MachineName) bool { return false })
	if s.Veto == nil {
		return step, ""
	}
	return step, s.Veto(step)
}

// fence names the nodes on which none of a step's pods may land. reserved tells those that later steps have plans for.
func (s *search) fence(step *Step, reserved func(api.MachineName) bool) {
	going := map[*Machine]bool{}
	for _, m := range step.Old {
		going[m] = true
	}
	for _, node := range s.Cluster.Nodes {
		name := api.MachineName(node.Name)
		switch m := s.byName[name]; {
		case going[m] || step.Onto[name] != nil:
		case s.doomed(m) || reserved(name):
			step.Later = append(step.Later, name)
		case m != nil && len(s.Machines) <= mostFenced:
			step.Others = append(step.Others, name)
		}
	}
}

// replace moves a group's pods to machines that will stay, and to new ones if it may buy.
func (s *search) replace(group []*Machine, buy bool) (*Step, string) {
	switch {
	case group[0].Moved && !group[0].Underused:
		// Gaps that later steps leave elsewhere are no reason to move the same pods again.
		return s.replaceWithout(func(*Machine) bool { return true }, group, buy)
	case !s.wasteful(group[0]):
		// Crumbs of room are no reason to empty a machine that is well used. They are filled if it goes anyway.
		if step, why := s.replaceWithout(func(m *Machine) bool { return m != nil && !s.wasteful(m) }, group, buy); why != "" || len(step.New) == 0 {
			return step, why
		}
	}
	return s.replaceWithout(func(*Machine) bool { return false }, group, buy)
}

// replaceWithout is replace with some nodes closed. closed gets nil for one that is no Machine.
func (s *search) replaceWithout(closed func(*Machine) bool, group []*Machine, buy bool) (*Step, string) {
	in := s.without(group, false)
	for i, node := range in.Nodes {
		in.Nodes[i].Closed = node.Closed || closed(s.byName[api.MachineName(node.Name)])
	}
	switch {
	case !buy:
		in.Pools = nil
	case group[0].Supplement && s.KeepSupplements:
		in.Pools = withoutSpot(in.Pools)
	}
	step, why := s.plan(group, in)
	if why != "" {
		return nil, why
	}
	needed := s.MinSaving
	if group[0].Moved {
		needed = max(needed, againSaving)
	}
	switch saved := step.Saving.Float() / costOf(group).Float(); {
	case len(step.New) == 0:
	case group[0].Moved && !(saved > 0):
		return nil, "its pods have been moved here, and nothing cheaper holds them"
	case sameTypes(step) || !(saved > 0):
		return nil, "its pods fit on no other machine, and nothing cheaper holds them"
	case saved < needed:
		return nil, fmt.Sprintf("replacing it would save %.1f%%, and the evictions are worth it from %.0f%%", 100*saved, 100*needed)
	case group[0].Moved && step.Saving < costOf(s.Machines).Times(againShare):
		return nil, "its pods have been moved here, and moving them again would take too little off the bill"
	}
	return step, ""
}

func withoutSpot(pools []planner.Pool) []planner.Pool {
	pools = slices.Clone(pools)
	for i := range pools {
		pools[i].Offers = slices.DeleteFunc(slices.Clone(pools[i].Offers), func(o api.Offer) bool { return o.CapacityType == api.Spot })
	}
	return pools
}

// merge moves the pods of as much of a group as it can to any machines that exist.
func (s *search) merge(group []*Machine) *Step {
	if group[0].Moved && !group[0].Underused || len(group) == 1 && !slices.ContainsFunc(s.Machines, func(m *Machine) bool { return m != group[0] && s.doomed(m) }) {
		return nil
	}
	for ; len(group) > 0; group = group[:len(group)/2] {
		in := s.without(group, true)
		in.Pools = nil
		if step, why := s.plan(group, in); why == "" {
			return step
		}
		if !s.wasteful(group[0]) {
			break
		}
	}
	return nil
}

// worthKeeping reports whether the doomed machines that a merge fills would then be too good to replace.
func (s *search) worthKeeping(merge *Step) bool {
	var filled []*Machine
	for _, name := range slices.Sorted(maps.Keys(merge.Onto)) {
		if m := s.byName[name]; s.doomed(m) && m.Steady {
			filled = append(filled, m)
		}
	}
	if len(filled) == 0 {
		return true
	}
	all := slices.Concat(merge.Old, filled)
	fresh := s.Solve(s.without(all, false), names(all)...)
	return len(fresh.Unplaced) > 0 || fresh.HourlyCost() > costOf(filled).Times(1-s.MinSaving/2)
}

type kind struct {
	api.InstanceType
	api.CapacityType
}

func kindOf(o *api.Offer) kind { return kind{o.InstanceType, o.CapacityType} }

// sameTypes reports whether a step only swaps machines for their like. Its saving would go with the next change of price.
func sameTypes(step *Step) bool {
	balance := map[kind]int{}
	for _, m := range step.Old {
		balance[kindOf(m.Offer)]++
	}
	for _, wanted := range step.New {
		balance[kindOf(wanted.Offer)]--
	}
	maps.DeleteFunc(balance, func(_ kind, n int) bool { return n == 0 })
	return len(balance) == 0
}

// buysOnly reports whether a step buys no other types than those of some machines.
func buysOnly(step *Step, machines []*Machine) bool {
	has := map[kind]bool{}
	for _, m := range machines {
		has[kindOf(m.Offer)] = true
	}
	return !slices.ContainsFunc(step.New, func(wanted planner.Machine) bool { return !has[kindOf(wanted.Offer)] })
}
