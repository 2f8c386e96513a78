package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// peers turns the pods' rules about each other into tallies, and finds the tallies that count a pod.
type peers struct {
	topology
	tallies []*tally
	byKey   map[string]*tally
	// byLabel holds the tallies that count only pods with a certain label, and unindexed the rest.
	byLabel    []labelIndex
	unindexed  []*tally
	namespaces map[string]*corev1.Namespace
}

type labelIndex struct {
	name    string
	byValue map[string][]*tally
}

// tally returns the one tally for k. Where it has matchLabels, hint narrows the pods that it is tried on.
func (p *peers) tally(k key, topologyKey string, hint *metav1.LabelSelector, build func(*tally)) *tally {
	k = k.text(topologyKey)
	if t := p.byKey[string(k)]; t != nil {
		return t
	}
	t := &tally{id: len(p.tallies), key: p.key(topologyKey)}
	build(t)
	p.byKey[string(k)], p.tallies = t, append(p.tallies, t)
	if hint == nil || len(hint.MatchLabels) == 0 {
		p.unindexed = append(p.unindexed, t)
		return t
	}
	name := slices.Max(slices.Collect(maps.Keys(hint.MatchLabels)))
	i := slices.IndexFunc(p.byLabel, func(index labelIndex) bool { return index.name == name })
	if i < 0 {
		i, p.byLabel = len(p.byLabel), append(p.byLabel, labelIndex{name, map[string][]*tally{}})
	}
	p.byLabel[i].byValue[hint.MatchLabels[name]] = append(p.byLabel[i].byValue[hint.MatchLabels[name]], t)
	return t
}

func (p *peers) save() []census {
	saved := make([]census, len(p.tallies))
	for i, t := range p.tallies {
		saved[i] = t.clone()
	}
	return saved
}

func (p *peers) restore(saved []census) {
	for i, t := range p.tallies {
		t.census = saved[i].clone()
	}
}

// counting appends the tallies that count a pod.
func (p *peers) counting(found []*tally, pod *corev1.Pod) []*tally {
	try := func(tallies []*tally) {
		for _, t := range tallies {
			if t.matches(pod) {
				found = append(found, t)
			}
		}
	}
	for _, index := range p.byLabel {
		if value, ok := pod.Labels[index.name]; ok {
			try(index.byValue[value])
		}
	}
	try(p.unindexed)
	return found
}

// resolved returns a term as the API server stores it: with its own pod's namespace and labels worked in.
func resolved(term corev1.PodAffinityTerm, pod *corev1.Pod) corev1.PodAffinityTerm {
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		term.Namespaces = []string{pod.Namespace}
	}
	if term.LabelSelector != nil && len(term.MatchLabelKeys)+len(term.MismatchLabelKeys) > 0 {
		term.LabelSelector = term.LabelSelector.DeepCopy()
		require := func(operator metav1.LabelSelectorOperator, names []string) {
			for _, name := range names {
				if value, ok := pod.Labels[name]; ok {
					term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions,
						metav1.LabelSelectorRequirement{Key: name, Operator: operator, Values: []string{value}})
				}
			}
		}
		require(metav1.LabelSelectorOpIn, term.MatchLabelKeys)
		require(metav1.LabelSelectorOpNotIn, term.MismatchLabelKeys)
	}
	return term
}

func selectorOf(from *metav1.LabelSelector) labels.Selector {
	if from != nil && len(from.MatchExpressions) == 0 {
		return labels.SelectorFromValidatedSet(from.MatchLabels)
	}
	selector, err := metav1.LabelSelectorAsSelector(from)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// matcher picks the pods that all the terms select.
func (p *peers) matcher(terms ...corev1.PodAffinityTerm) func(*corev1.Pod) bool {
	pods, namespaces := make([]labels.Selector, len(terms)), make([]labels.Selector, len(terms))
	for i, t := range terms {
		pods[i], namespaces[i] = selectorOf(t.LabelSelector), selectorOf(t.NamespaceSelector)
	}
	return func(pod *corev1.Pod) bool {
		for i := range terms {
			t := &terms[i]
			inScope := slices.Contains(t.Namespaces, pod.Namespace) ||
				t.NamespaceSelector != nil && namespaces[i].Matches(p.namespaceLabels(pod.Namespace))
			if !inScope || !pods[i].Matches(labels.Set(pod.Labels)) {
				return false
			}
		}
		return true
	}
}

func (p *peers) namespaceLabels(name string) labels.Set {
	set := labels.Set{corev1.LabelMetadataName: name}
	if namespace := p.namespaces[name]; namespace != nil {
		maps.Copy(set, namespace.Labels)
	}
	return set
}

func (p *peers) avoided(term corev1.PodAffinityTerm) *tally {
	return p.tally(object(key("apart"), &term), term.TopologyKey, term.LabelSelector, func(t *tally) { t.matches = p.matcher(term) })
}

func (s *solver) antiAffinityOf(pod *corev1.Pod) (apart []rule) {
	for _, term := range antiAffinityTerms(pod) {
		apart = append(apart, rule{s.peers.avoided(resolved(term, pod)), "ruled out by its pod anti-affinity on " + term.TopologyKey})
	}
	return apart
}

func (s *solver) rulesOf(g *group) (r rules) {
	pod := g.pod
	r.apart = s.antiAffinityOf(pod)
	for _, port := range hostPorts(pod) {
		r.apart = append(r.apart, s.peers.portRule(port))
	}
	sought := slices.Clone(affinityTerms(pod))
	for i := range sought {
		sought[i] = resolved(sought[i], pod)
	}
	for _, term := range sought {
		// As in the scheduler, a pod counts for one term only if it matches them all.
		t := s.peers.tally(objects(key("near"), sought), term.TopologyKey, term.LabelSelector, func(t *tally) {
			t.matches, t.attracts = s.peers.matcher(sought...), true
		})
		r.near = append(r.near, rule{t, "ruled out by its pod affinity on " + term.TopologyKey})
	}
	for _, c := range pod.Spec.TopologySpreadConstraints {
		// A wish for a node each is not worth a machine each.
		if c.WhenUnsatisfiable != corev1.ScheduleAnyway || c.TopologyKey != corev1.LabelHostname {
			r.spreads = append(r.spreads, s.spreadOf(g, c))
		}
	}
	return r
}

// portRule keeps apart the pods whose host ports collide: those on one address, or with one on every address.
func (p *peers) portRule(port corev1.ContainerPort) rule {
	normal := func(port corev1.ContainerPort) (corev1.Protocol, string) {
		return cmp.Or(port.Protocol, corev1.ProtocolTCP), cmp.Or(port.HostIP, "0.0.0.0")
	}
	protocol, address := normal(port)
	t := p.tally(key("port").count(int(port.HostPort)).text(string(protocol)).text(address), "", nil, func(t *tally) {
		t.matches = func(pod *corev1.Pod) bool {
			return slices.ContainsFunc(hostPorts(pod), func(other corev1.ContainerPort) bool {
				otherProtocol, otherAddress := normal(other)
				return other.HostPort == port.HostPort && otherProtocol == protocol &&
					(otherAddress == address || otherAddress == "0.0.0.0" || address == "0.0.0.0")
			})
		}
	})
	return rule{t, fmt.Sprintf("with its host port %d taken", port.HostPort)}
}

func (s *solver) spreadOf(g *group, c corev1.TopologySpreadConstraint) spread {
	term := resolved(corev1.PodAffinityTerm{LabelSelector: c.LabelSelector, MatchLabelKeys: c.MatchLabelKeys}, g.pod)
	soft := c.WhenUnsatisfiable == corev1.ScheduleAnyway
	k := object(key("spread"), &term).count(passIf(soft))
	var filters []*filter
	if c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor {
		filters, k = append(filters, g.selector), k.count(g.selector.id)
	}
	if c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor {
		filters, k = append(filters, g.taints), k.count(g.taints.id)
	}
	// A node counts only if it has the keys of all the pod's spreads.
	var keys []int
	for _, other := range g.pod.Spec.TopologySpreadConstraints {
		if (other.WhenUnsatisfiable == corev1.ScheduleAnyway) == soft {
			keys = append(keys, s.peers.key(other.TopologyKey))
			k = k.count(-1 - keys[len(keys)-1])
		}
	}
	t := s.peers.tally(k, c.TopologyKey, term.LabelSelector, func(t *tally) {
		matches := s.peers.matcher(term)
		// The scheduler counts no pod for an empty selector.
		counts := !selectorOf(term.LabelSelector).Empty()
		t.matches = func(pod *corev1.Pod) bool { return counts && pod.DeletionTimestamp == nil && matches(pod) }
		t.eligible = func(p *place) bool {
			return !slices.ContainsFunc(keys, func(key int) bool { return p.domains[key] == absent }) &&
				!slices.ContainsFunc(filters, func(f *filter) bool { return f.of(p) == 0 })
		}
	})
	result := spread{rule: rule{t, "ruled out by its topology spread on " + c.TopologyKey}, maxSkew: int(c.MaxSkew), soft: soft}
	if c.MinDomains != nil {
		result.minDomains = int(*c.MinDomains)
	}
	return result
}

// countResidents starts the tallies off with the pods that the nodes have.
func (s *solver) countResidents() {
	type barring struct {
		*tally
		on *host
	}
	var bars []barring
	own, groups := len(s.peers.tallies), slices.Concat(s.groups, s.daemons)
	for _, r := range s.aloof {
		for _, term := range antiAffinityTerms(r.pod) {
			bars = append(bars, barring{s.peers.avoided(resolved(term, r.pod)), r.on})
		}
	}
	needed := make([]bool, len(s.peers.tallies))
	for _, g := range groups {
		g.counted = s.peers.counting(nil, g.pod)
		for _, t := range g.counted {
			needed[t.id] = true
		}
	}
	if s.peers.tallies = slices.DeleteFunc(s.peers.tallies, func(t *tally) bool { return t.id >= own && !needed[t.id] }); len(s.peers.tallies) == 0 {
		return
	}
	var found []*tally
	for _, h := range s.hosts {
		s.locate(h, h.node.Name)
		for _, pod := range h.running {
			// The tallies that only bar need no counts.
			if own == 0 || finished(pod) {
				continue
			}
			found = s.peers.counting(found[:0], pod)
			for _, t := range found {
				t.add(&h.place)
			}
		}
		if own > 0 {
			for _, daemon := range s.awaited(h) {
				daemon.enter(&h.place)
			}
		}
	}
	for _, b := range bars {
		b.bar(&b.on.place)
	}
}

// locate gives a host its domains, and makes them part of the spreads.
func (s *solver) locate(h *host, name string) {
	if h.domains == nil {
		h.domains = s.peers.locate(h.node, name)
	}
	for _, t := range s.peers.tallies {
		t.admit(&h.place)
	}
}
