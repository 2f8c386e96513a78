package planner

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"

	"drover.dev/drover/pkg/api"
)

// group is pods that the scheduler cannot tell apart.
type group struct {
	// pod stands for all. waiting holds those that have no place yet.
	pod     *corev1.Pod
	waiting []*corev1.Pod
	request request
	size    vector
	// images is nil when the pod names its architectures.
	images  *Images
	volumes []volume
	// held says why nothing is bought for these pods, whatever is on offer.
	held string
	wishes
	rules
}

// grouper sorts pods into groups.
type grouper struct {
	*solver
	// selected are the labels that some rule about other pods looks at. Others do not set pods apart.
	selected []string
	hasPeers bool
	byKey    map[string]*group
	key      key
	last     *corev1.Pod
	lastIn   *group
}

func (s *solver) newGrouper(pods []*corev1.Pod) *grouper {
	g := &grouper{solver: s, byKey: map[string]*group{}}
	for _, list := range [][]*corev1.Pod{pods, s.in.Daemons} {
		for _, pod := range list {
			g.noteTerms(affinityTerms(pod))
			g.noteTerms(antiAffinityTerms(pod))
			for i := range pod.Spec.TopologySpreadConstraints {
				c := &pod.Spec.TopologySpreadConstraints[i]
				g.noteTerms([]corev1.PodAffinityTerm{{LabelSelector: c.LabelSelector, MatchLabelKeys: c.MatchLabelKeys}})
			}
		}
	}
	for _, h := range s.hosts {
		for _, pod := range h.running {
			if terms := antiAffinityTerms(pod); len(terms) > 0 && !finished(pod) {
				g.noteTerms(terms)
				s.aloof = append(s.aloof, resident{pod, h})
			}
		}
	}
	slices.Sort(g.selected)
	return g
}

func (g *grouper) noteTerms(terms []corev1.PodAffinityTerm) {
	note := func(names ...string) {
		for _, name := range names {
			if !slices.Contains(g.selected, name) {
				g.selected = append(g.selected, name)
			}
		}
	}
	for i := range terms {
		t := &terms[i]
		if g.hasPeers = true; t.LabelSelector == nil {
			continue
		}
		note(t.MatchLabelKeys...)
		note(t.MismatchLabelKeys...)
		for name := range t.LabelSelector.MatchLabels {
			note(name)
		}
		for _, r := range t.LabelSelector.MatchExpressions {
			note(r.Key)
		}
	}
}

// of returns a pod's group, which it starts if need be.
func (g *grouper) of(pod *corev1.Pod) *group {
	if pod == g.last {
		return g.lastIn
	}
	spec, asks := &pod.Spec, requestOf(pod)
	volumes, trouble := g.storage.volumesOf(pod)
	held := cmp.Or(g.heldBack(pod), trouble)
	k := g.key[:0].text(held).count(int(helpers.PodPriority(pod))).count(len(volumes))
	for _, v := range volumes {
		if k = k.text(v.claim); v.driver != "" {
			asks.add(attachments(v.driver), 1)
		}
	}
	k = k.number(asks.cpu).number(asks.memory).count(len(asks.other))
	for _, a := range asks.other {
		k = k.text(string(a.name)).number(a.value)
	}
	k = objects(object(k.pairs(spec.NodeSelector), spec.Affinity), spec.Tolerations)
	k = objects(objects(k, spec.TopologySpreadConstraints), hostPorts(pod))
	if g.hasPeers {
		k = k.text(pod.Namespace)
		for i, name := range g.selected {
			if value, ok := pod.Labels[name]; ok {
				k = k.count(i).text(value)
			}
		}
	}
	var images *Images
	if !NamesArch(pod) {
		images = g.imagesOf(pod)
		k = k.count(-1).text(images.Unknown)
		for _, arch := range images.Archs {
			k = k.text(string(arch))
		}
	}
	found := g.byKey[string(k)]
	if found == nil {
		found = &group{pod: pod, request: asks, images: images, volumes: volumes, held: held}
		g.byKey[string(k)], g.groups, g.dims = found, append(g.groups, found), g.dims.with(asks)
	}
	g.key, g.last, g.lastIn = k, pod, found
	return found
}

var uninspected = &Images{Archs: []api.Arch{api.AMD64}, Unknown: "no registry was asked"}

func (s *solver) imagesOf(pod *corev1.Pod) *Images {
	if s.in.Images == nil {
		return uninspected
	}
	images := s.in.Images(pod)
	if images.Unknown != "" {
		images.Archs = uninspected.Archs
	}
	return &images
}

func (s *solver) heldBack(pod *corev1.Pod) string {
	switch {
	case len(pod.Spec.SchedulingGates) > 0:
		return "it waits for the scheduling gate " + pod.Spec.SchedulingGates[0].Name
	case s.nominated(pod) != nil:
		return "the scheduler is making room for it on " + pod.Status.NominatedNodeName
	case len(pod.Spec.ResourceClaims) > 0:
		return "it has resource claims, and no offer says which devices it would bring"
	}
	return ""
}

// nominated returns the host on which the pod is about to preempt others, or nil.
func (s *solver) nominated(pod *corev1.Pod) *host {
	if pod.Status.NominatedNodeName == "" || pod.Spec.NodeName != "" {
		return nil
	}
	return s.host(pod.Status.NominatedNodeName)
}
