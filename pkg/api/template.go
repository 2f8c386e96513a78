package api

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Template says how a Fleet's machines are set up.
type Template struct {
	Marks
	ServerTemplate
}

// Marks are the labels and taints that an operator puts on a node.
type Marks struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []Taint           `json:"taints,omitempty"`
}

// Taint keeps pods that do not tolerate it off a node.
type Taint struct {
	Key    string             `json:"key"`
	Value  string             `json:"value,omitempty"`
	Effect corev1.TaintEffect `json:"effect"`
}

// NodeTaints returns taints as Kubernetes' own type.
func NodeTaints(taints []Taint) []corev1.Taint {
	out := make([]corev1.Taint, len(taints))
	for i, t := range taints {
		out[i] = corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}
	}
	return out
}

func (t *Template) validate(p *Problems) {
	t.Check("spec.template.", p)
	t.validateServer(p)
}

// Check adds the problems of the labels and taints, whose fields' paths start with prefix.
func (m *Marks) Check(prefix string, p *Problems) {
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		checkPair(p, prefix+"labels."+key, key, m.Labels[key])
	}
	checkTaints(p, prefix+"taints", m.Taints)
}

func checkTaints(p *Problems, field string, taints []Taint) {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for i, t := range taints {
		checkPair(p, indexed(field, i), t.Key, t.Value)
		if !slices.Contains(effects, t.Effect) {
			p.Add(indexed(field, i)+".effect", "%q is not an effect: use NoSchedule, PreferNoSchedule or NoExecute", t.Effect)
		}
		if slices.ContainsFunc(taints[:i], func(o Taint) bool { return o.Key == t.Key && o.Effect == t.Effect }) {
			p.Add(indexed(field, i), "%s:%s is given twice: keep one", t.Key, t.Effect)
		}
	}
}

func checkPair(p *Problems, field, key, value string) {
	switch {
	case len(validation.IsQualifiedName(key)) > 0:
		p.Add(field, "%q is not a valid key: use up to 63 letters, digits, '-', '_' and '.', after an optional domain and slash", key)
	case ReservedKey(key):
		p.Add(field, "%q is reserved for Kubernetes or Drover: use a key in your own domain", key)
	case len(validation.IsValidLabelValue(value)) > 0:
		p.Add(field, "%q is not a valid value: use up to 63 letters, digits, '-', '_' and '.'", value)
	}
}
