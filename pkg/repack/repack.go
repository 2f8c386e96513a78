// Package repack finds machines that a cluster can do without, or can swap for cheaper ones.
//
// It looks for one step at a time, so that each starts from where the scheduler really put the pods. Like the planner it
// reads no clock: whose time has come is the caller's to say.
package repack

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// Machine is a bought machine that nothing forbids emptying.
type Machine struct {
	Name  api.MachineName
	Fleet api.FleetName
	Offer *api.Offer
	Load  Load
	// Underused is set once it has been under its Fleet's threshold for long enough. It may then go if its pods fit elsewhere.
	Underused bool
	// Steady is set once its pods have not changed for long enough. It may then be replaced as well.
	Steady bool
	// Due is set if it may go now and is to be examined, and Soon if that holds now or shortly.
	Due, Soon bool
	// Tried is set if an earlier search, with the same pods on it, found no way to remove it.
	Tried bool
	// Moved is set if it holds pods that an earlier step moved.
	Moved bool
	// Fleeting is set if it may soon be empty, and go by itself. Pods that were moved onto it would keep it.
	Fleeting bool
	// Supplement is set for an on-demand machine that stands in for spot.
	Supplement bool

	cost  api.Money
	waste float64
}

// Input is a cluster, and the Fleet in which to look.
type Input struct {
	// Cluster has no pods to place. Its nodes include the Machines'.
	Cluster planner.Input
	// Machines are of any Fleet. Among equals, the earlier is examined first.
	Machines []*Machine
	// Headroom holds made-up pods that must still fit after a step.
	Headroom []*corev1.Pod

	Fleet api.FleetName
	// Allowed is how many machines the step may remove.
	Allowed int
	// MinSaving is the share of the old machines' cost, from 0 to 1, that a swap must save.
	MinSaving float64
	// KeepSupplements forbids swapping a supplement for spot.
	KeepSupplements bool
	// Bindable, if set, reports whether the successors of pods are sure to land where they are planned.
	Bindable func([]*corev1.Pod) bool
	// Veto may say why a step cannot be taken.
	Veto func(*Step) string
	// Solve plans for the pods of the machines that go. The default is planner.Solve.
	Solve func(in planner.Input, going ...api.MachineName) planner.Plan
}

// Step removes some machines, once others have been bought.
type Step struct {
	Old []*Machine
	// New may be empty. Its pods are those of the old machines.
	New []planner.Machine
	// Onto holds the pods that existing nodes are to take.
	Onto map[api.MachineName][]*corev1.Pod
	// Later names the machines that are likely to go in a later step. A pod that landed on one would be evicted twice.
	Later []api.MachineName
	// Others names the rest of a small cluster's machines that are to take no pod. The scheduler would drop whichever
	// pods come first into their gaps, and leave the wrong ones for the planned places.
	Others []api.MachineName
	// Campaign is set if the step is part of one. Saving is an hour's, once all of that is done.
	Campaign *Campaign
	Saving   api.Money

	// buying holds the campaign's place for each of New.
	buying []*place
}

// Result is what a search found.
type Result struct {
	// Step is nil if none was found.
	Step *Step
	// Kept says why each examined machine stays. An empty reason means that it failed in a group, and is to be tried alone.
	Kept map[api.MachineName]string
}

const (
	// mostAttempts bounds one search. What it did not reach is left for the next.
	mostAttempts = 4
	// againSaving is the least saving for which pods are moved a second time.
	againSaving = 0.25
	// againShare is the least of the whole bill that such a move must save, if it buys.
	againShare = 0.02
	// trifle is the share of an average machine's price that is too little for such a move into room that exists.
	trifle = 0.2
	// mostFenced is the largest cluster in which a step keeps the scheduler out of every gap. In a larger one that would
	// take too many calls.
	mostFenced = 64
	// few is how many machines it is cheap to plan a second time, and many how many pack about as well as any more.
	few, many = 8, 32
)

// Find examines the most wasteful of a Fleet's due machines.
func Find(in Input) Result {
	s := newSearch(in)
	due := s.ofFleet(func(m *Machine) bool { return m.Due && (m.Underused || m.Steady) })
	for range mostAttempts {
		if len(due) == 0 || in.Allowed == 0 {
			break
		}
		group := s.group(due)
		if step := s.campaign(group); step != nil {
			return Result{Step: step, Kept: s.kept}
		}
		if step := s.attempt(group); step != nil {
			return Result{Step: step, Kept: s.kept}
		}
		due = slices.DeleteFunc(due, func(m *Machine) bool { _, examined := s.kept[m.Name]; return examined })
	}
	return Result{Kept: s.kept}
}

// FindPooled looks among machines that are each worth keeping for some that are not worth keeping together.
func FindPooled(in Input) *Step {
	s := newSearch(in)
	candidates := s.ofFleet(func(m *Machine) bool { return m.Steady && m.Tried && !m.Moved && !m.Supplement })
	first := slices.IndexFunc(candidates, func(m *Machine) bool { return m.Due })
	if first < 0 || in.Allowed == 0 {
		return nil
	}
	candidates = slices.Concat(candidates[first:first+1], candidates[:first], candidates[first+1:])
	for size := 2; size <= 2*few && size/2 < len(candidates); size *= 2 {
		group := candidates[:min(size, len(candidates))]
		if step, why := s.replace(group, true); why == "" && !buysOnly(step, group) {
			return s.begin(step)
		}
	}
	return nil
}

func (s *search) ofFleet(wanted func(*Machine) bool) (machines []*Machine) {
	for _, m := range s.Machines {
		if m.Fleet == s.Fleet && wanted(m) {
			machines = append(machines, m)
		}
	}
	slices.SortStableFunc(machines, func(a, b *Machine) int {
		return cmp.Or(trueFirst(a.Supplement, b.Supplement), trueFirst(b.Moved, a.Moved), trueFirst(b.Tried, a.Tried), cmp.Compare(b.waste, a.waste))
	})
	return machines
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// wasteful reports whether the estimate promises a saving from a machine by itself.
func (s *search) wasteful(m *Machine) bool { return m.waste >= 2*s.MinSaving }

// group returns the first machine, with those that are enough like it to be planned with it.
func (s *search) group(due []*Machine) []*Machine {
	first := due[0]
	group := []*Machine{first}
	if first.Tried && s.wasteful(first) {
		return group
	}
	for _, m := range due[1:] {
		// A machine that is nearly full must not be evicted on the strength of another's saving.
		alike := s.wasteful(m) == s.wasteful(first) && (!s.wasteful(m) || !m.Tried && m.waste >= first.waste/2)
		if len(group) < s.Allowed && alike && m.Steady == first.Steady && m.Moved == first.Moved && m.Supplement == first.Supplement {
			group = append(group, m)
		}
	}
	return group
}

// needless reports whether a step buys only types of which there are machines with room.
func (s *search) needless(step *Step) bool {
	return buysOnly(step, slices.DeleteFunc(slices.Clone(s.Machines), func(m *Machine) bool { return !s.doomed(m) }))
}

// campaign plans a wasteful group together with the others that are about to be replaced.
func (s *search) campaign(group []*Machine) *Step {
	alike := func(m *Machine) bool {
		return s.doomed(m) && s.wasteful(m) && m.Steady && !m.Supplement && m.Load.Pods > 0
	}
	if len(group) >= many || !alike(group[0]) || len(s.Headroom) > 0 {
		return nil
	}
	all := slices.Concat(group, s.ofFleet(func(m *Machine) bool { return alike(m) && !slices.Contains(group, m) }))
	if all = all[:min(len(all), many)]; len(all) == len(group) || s.Bindable != nil && !s.Bindable(s.without(all, false).Pods) {
		return nil
	}
	whole, why := s.replace(all, true)
	if why != "" || s.needless(whole) {
		return nil
	}
	if len(all) <= few {
		// That evicts fewer pods.
		if merge := s.merge(group); merge != nil && s.worthKeeping(merge) {
			return nil
		}
	}
	return s.begin(whole)
}

// attempt returns the best step for a group, or records why its machines stay.
func (s *search) attempt(group []*Machine) *Step {
	swap, why := s.replace(group, group[0].Steady)
	if why == "" && (len(swap.New) == 0 || !s.needless(swap) && len(group)+len(swap.Later) > few) {
		return swap
	}
	// A merge takes two more plans, so a large group first shows on a few of its machines that one would do.
	if why == "" && len(group) > 2*few {
		if sample := s.merge(group[:few]); sample == nil || !s.worthKeeping(sample) {
			return swap
		}
	}
	if merge := s.merge(group); merge != nil && s.worthKeeping(merge) {
		return merge
	} else if merge != nil && why != "" {
		why = "its pods fit only on machines that are about to be replaced"
	}
	if why == "" {
		return swap
	}
	if len(group) > 1 && s.wasteful(group[0]) {
		why = ""
	} else if len(group) > 1 {
		why = "it is well used, and repacking it with others like it saves too little"
	}
	for _, m := range group {
		m.Tried, s.kept[m.Name] = true, why
	}
	return nil
}
