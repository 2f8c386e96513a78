package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// rules are how a group's pods relate to other pods.
type rules struct {
	// counted are the tallies that count these pods.
	counted []*tally
	// apart holds anti-affinity and host ports, and near affinity.
	apart, near []rule
	spreads     []spread
}

type rule struct {
	*tally
	// refusal describes the nodes that fail.
	refusal string
}

type spread struct {
	rule
	maxSkew, minDomains int
	// soft spreads steer what is bought, and refuse nothing.
	soft bool
}

func (r *rules) none() bool { return len(r.counted)+len(r.apart)+len(r.near)+len(r.spreads) == 0 }

// refusal names the first rule that one more pod in a place would break, or is "".
func (r *rules) refusal(p *place) string {
	for _, a := range r.apart {
		if a.at(p).count > 0 {
			return a.refusal
		}
	}
	for _, t := range r.counted {
		if !t.at(p).barred {
			continue
		}
		if t.key == keyNode {
			return "with its host port taken"
		}
		return "ruled out by another pod's anti-affinity"
	}
	for _, s := range r.spreads {
		if !s.soft && !s.allows(p, slices.Contains(r.counted, s.tally)) {
			return s.refusal
		}
	}
	// The first of some pods that seek each other may go anywhere.
	first := !slices.ContainsFunc(r.near, func(n rule) bool { return n.total > 0 || !slices.Contains(r.counted, n.tally) })
	for _, n := range r.near {
		if p.domains[n.key] == absent || n.at(p).count == 0 && !first {
			return n.refusal
		}
	}
	return ""
}

func (s *spread) allows(p *place, self bool) bool {
	here, least := s.at(p), 0
	// A domain that is yet to come starts at nothing.
	if here.known && s.known >= s.minDomains {
		least = s.least()
	}
	return p.domains[s.key] != absent && here.count+passIf(self)-least <= s.maxSkew
}

// enter records one more pod in a place.
func (r *rules) enter(p *place) {
	for _, t := range r.counted {
		t.add(p)
	}
	for _, a := range r.apart {
		a.bar(p)
	}
}

// sharedKeys returns the topology keys that matter to these pods and whose domains hold many nodes.
func (r *rules) sharedKeys() (keys []int) {
	add := func(t *tally) {
		if !t.perNode() && !slices.Contains(keys, t.key) {
			keys = append(keys, t.key)
		}
	}
	for _, t := range r.counted {
		add(t)
	}
	for _, rule := range slices.Concat(r.apart, r.near) {
		add(rule.tally)
	}
	for _, s := range r.spreads {
		add(s.tally)
	}
	return keys
}

func hasRequiredPeers(pod *corev1.Pod) bool {
	hard := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable != corev1.ScheduleAnyway }
	return slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, hard) || len(affinityTerms(pod))+len(antiAffinityTerms(pod)) > 0
}
