package repack

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// Campaign is a plan for more machines than may go at once. Its steps keep to the places that it gave the pods, because
// a few machines at a time pack worse than many.
type Campaign struct {
	// Left names the machines that have yet to go.
	Left []api.MachineName
	// Old and New count the machines of the whole plan.
	Old, New int

	saving api.Money
	places []*place
	placed map[types.NamespacedName]*place
}

// place is a machine that is to take pods. It has no name until it is bought.
type place struct {
	name api.MachineName
	planner.Machine
}

func keyOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

// begin returns the whole step if it can be taken now, and otherwise the first of a campaign for it, or nil.
func (s *search) begin(whole *Step) *Step {
	if len(whole.Old) <= s.Allowed && !slices.ContainsFunc(whole.Old, func(m *Machine) bool { return !m.Due }) {
		return whole
	}
	c := &Campaign{Left: names(whole.Old), Old: len(whole.Old), New: len(whole.New), saving: whole.Saving, placed: map[types.NamespacedName]*place{}}
	add := func(p *place, pods []*corev1.Pod) {
		c.places = append(c.places, p)
		for _, pod := range pods {
			c.placed[keyOf(pod)] = p
		}
	}
	for name, pods := range whole.Onto {
		add(&place{name: name}, pods)
	}
	for _, wanted := range whole.New {
		add(&place{Fleet: wanted.Fleet, Offer: wanted.Offer}, wanted.Pods)
	}
	return c.next(s)
}

// Next returns the step for those of its machines that are due. It returns nil if the plan no longer holds.
func (c *Campaign) Next(in Input) *Step { return c.next(newSearch(in)) }

func (c *Campaign) next(s *search) *Step {
	step := &Step{Onto: map[api.MachineName][]*corev1.Pod{}, Saving: c.saving, Campaign: c}
	for _, name := range c.Left {
		if m := s.byName[name]; m != nil && m.Due && len(step.Old) < s.Allowed {
			step.Old = append(step.Old, m)
		}
	}
	if len(step.Old) == 0 {
		return nil
	}
	in := s.without(step.Old, true)
	coming := c.byPlace(in.Pods[len(s.Headroom):])
	strays := coming[nil]
	for _, p := range c.places {
		switch pods := coming[p]; {
		case len(pods) == 0:
		case p.name != "":
			fit, refused := planner.Admit(in, p.name, pods)
			step.add(p.name, fit)
			for _, u := range refused {
				strays = append(strays, u.Pod)
			}
		case s.sells(p.Machine):
			step.New, step.buying = append(step.New, planner.Machine{Fleet: p.Fleet, Offer: p.Offer, Pods: pods}), append(step.buying, p)
		default:
			return nil
		}
	}
	if len(strays) > 0 && !c.house(s, step, in, strays) {
		return nil
	}
	s.fence(step, c.Involves)
	if s.Veto != nil && s.Veto(step) != "" {
		return nil
	}
	return step
}

func (c *Campaign) byPlace(pods []*corev1.Pod) map[*place][]*corev1.Pod {
	places := map[*place][]*corev1.Pod{}
	for _, pod := range pods {
		p := c.placed[keyOf(pod)]
		places[p] = append(places[p], pod)
	}
	return places
}

func (step *Step) add(name api.MachineName, pods []*corev1.Pod) {
	if len(pods) > 0 {
		step.Onto[name] = append(step.Onto[name], pods...)
	}
}

// house plans the pods of a step that are new, or whose room has been taken, around all others. It reports false if
// that would cost much.
func (c *Campaign) house(s *search, step *Step, in planner.Input, strays []*corev1.Pod) bool {
	var later []*corev1.Pod
	for _, node := range in.Nodes {
		if slices.Contains(c.Left, api.MachineName(node.Name)) {
			later = append(later, Moving(node.Pods)...)
		}
	}
	reserved := map[api.MachineName][]*corev1.Pod{}
	for p, pods := range c.byPlace(later) {
		if p != nil {
			reserved[p.name] = pods
		}
	}
	for i, node := range in.Nodes {
		name := api.MachineName(node.Name)
		in.Nodes[i].Pods = slices.Concat(node.Pods, step.Onto[name], reserved[name])
		in.Nodes[i].Closed = node.Closed || slices.Contains(c.Left, name)
	}
	in.Pods = strays
	plan := s.Solve(in, names(step.Old)...)
	for name, pods := range plan.Placed {
		step.add(name, pods)
	}
	for _, wanted := range plan.Machines {
		step.New, step.buying = append(step.New, wanted), append(step.buying, &place{})
	}
	c.saving -= plan.HourlyCost()
	step.Saving = c.saving
	return len(plan.Unplaced) == 0 && plan.HourlyCost() <= costOf(step.Old).Times(againSaving) && c.saving > 0
}

func (s *search) sells(wanted planner.Machine) bool {
	return slices.ContainsFunc(s.Cluster.Pools, func(p planner.Pool) bool {
		return p.Fleet == wanted.Fleet && slices.ContainsFunc(p.Offers, func(o api.Offer) bool { return o.OfferKey == wanted.Offer.OfferKey && !o.SoldOut })
	})
}

// Took records that a step has been started, with the names of the machines that it bought.
func (c *Campaign) Took(step *Step, bought []api.MachineName) {
	gone := names(step.Old)
	c.Left = slices.DeleteFunc(c.Left, func(name api.MachineName) bool { return slices.Contains(gone, name) })
	for i, name := range bought {
		step.buying[i].name = name
	}
}

// Fills reports whether the plan counts on a machine's room.
func (c *Campaign) Fills(name api.MachineName) bool {
	return slices.ContainsFunc(c.places, func(p *place) bool { return p.name == name })
}

// Involves reports whether a machine is to go, or to take pods.
func (c *Campaign) Involves(name api.MachineName) bool {
	return c.Fills(name) || slices.Contains(c.Left, name)
}
