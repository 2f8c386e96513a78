package planner

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"drover.dev/drover/pkg/api"
)

// wishes are what a group asks of a node's labels and taints.
type wishes struct {
	selector, taints *filter
	// checks are all that is required, the two above included.
	checks []check
	// preference and softTaints are wishes that give way. The first is nil when the pod prefers nothing.
	preference, softTaints *filter
	// assumed tells of an architecture that was a guess.
	assumed string
}

type check struct {
	*filter
	// refusal describes the nodes that fail.
	refusal string
}

// filter gives each place a score, once for all groups that share it. A score of 0 refuses the place.
type filter struct {
	id    int
	score func(*corev1.Node) int
	// scores holds each score plus one, by place.
	scores []int32
}

func (f *filter) of(p *place) int {
	if f.scores = grown(f.scores, p.id); f.scores[p.id] == 0 {
		f.scores[p.id] = int32(f.score(p.node)) + 1 //nolint:gosec // a sum of weights of at most 100
	}
	return int(f.scores[p.id] - 1)
}

// grown returns s, long enough to have an element at index.
func grown[T any](s []T, index int) []T {
	if index < len(s) {
		return s
	}
	return append(s, make([]T, index+1-len(s))...)
}

func (s *solver) scorer(k key, build func() func(*corev1.Node) int) *filter {
	f := s.filters[string(k)]
	if f == nil {
		f = &filter{id: len(s.filters) + 1, score: build()}
		s.filters[string(k)] = f
	}
	return f
}

func passIf(ok bool) int {
	if ok {
		return 1
	}
	return 0
}

func (s *solver) wishesOf(g *group) (w wishes) {
	pod := g.pod
	w.selector = s.scorer(objects(key("selector").pairs(pod.Spec.NodeSelector), nodeTerms(pod)), func() func(*corev1.Node) int {
		for name := range pod.Spec.NodeSelector {
			s.looksAt[name] = true
		}
		s.lookAt(nodeTerms(pod)...)
		required := nodeaffinity.GetRequiredNodeAffinity(pod)
		return func(node *corev1.Node) int {
			match, _ := required.Match(node) // a term that does not parse matches nothing, as in the scheduler
			return passIf(match)
		}
	})
	w.taints, w.softTaints = s.tolerance(pod, false), s.tolerance(pod, true)
	w.checks = []check{{w.selector, "not matching its node selector or affinity"}, {w.taints, "with a taint that it does not tolerate"}}
	if g.images != nil {
		if w.checks = append(w.checks, s.archCheck(g.images)); g.images.Unknown != "" {
			w.assumed = "amd64 is assumed, because its images' platforms are unknown (" + g.images.Unknown + ")"
		}
	}
	for _, v := range g.volumes {
		w.checks = append(w.checks, s.volumeChecks(v)...)
	}
	if terms := preferredTerms(pod); len(terms) > 0 {
		w.preference = s.scorer(objects(key("preference"), terms), func() func(*corev1.Node) int {
			for _, t := range terms {
				s.lookAt(t.Preference)
			}
			preferred, err := nodeaffinity.NewPreferredSchedulingTerms(terms)
			return func(node *corev1.Node) int {
				if err != nil {
					return 0
				}
				return max(int(preferred.Score(node)), 0)
			}
		})
	}
	return w
}

func (s *solver) lookAt(terms ...corev1.NodeSelectorTerm) {
	for _, t := range terms {
		for _, r := range t.MatchExpressions {
			s.looksAt[r.Key] = true
		}
	}
}

func (s *solver) tolerance(pod *corev1.Pod, soft bool) *filter {
	tolerations := pod.Spec.Tolerations
	return s.scorer(objects(key("taints").count(passIf(soft)), tolerations), func() func(*corev1.Node) int {
		counts := func(t *corev1.Taint) bool { return (t.Effect == corev1.TaintEffectPreferNoSchedule) == soft }
		return func(node *corev1.Node) int {
			_, found := helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, tolerations, counts, true)
			return passIf(!found)
		}
	})
}

func (s *solver) archCheck(images *Images) check {
	names := make([]string, len(images.Archs))
	for i, arch := range images.Archs {
		names[i] = string(arch)
	}
	list := strings.Join(names, " or ")
	refusal := "not " + list + ", which its images need"
	if images.Unknown != "" {
		refusal = "not amd64, which is assumed because its images' platforms are unknown (" + images.Unknown + ")"
	} else if list == "" {
		refusal = "of no use, because its images have no architecture in common"
	}
	return check{s.scorer(key("arch").text(list), func() func(*corev1.Node) int {
		return func(node *corev1.Node) int {
			arch, labelled := node.Labels[corev1.LabelArchStable]
			return passIf(!labelled || slices.Contains(images.Archs, api.Arch(arch)))
		}
	}), refusal}
}

// refusal names the first required wish that a place does not meet, or is "".
func (w *wishes) refusal(p *place) string {
	for _, c := range w.checks {
		if c.of(p) == 0 {
			return c.refusal
		}
	}
	return ""
}

// liking ranks the places that are allowed.
func (w *wishes) liking(p *place) int {
	liking := w.softTaints.of(p)
	if w.preference != nil {
		liking += 2 * w.preference.of(p)
	}
	return liking
}

// note says what was assumed or given up in putting a pod of the group in a place.
func (g *group) note(p *place) string {
	if g.preference != nil && g.preference.of(p) == 0 {
		return strings.TrimPrefix(g.assumed+"; its preferred node affinity is not met", "; ")
	}
	return g.assumed
}
