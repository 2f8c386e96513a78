package api

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// Template says how a Fleet's machines are set up.
type Template struct {
	Marks
	ServerTemplate
	StartupTaints        []Taint    `json:"startupTaints,omitempty" doc:"Taints that a node starts with and another component removes. Pods need not tolerate them."`
	UserScript           string     `json:"userScript,omitempty" doc:"Runs once as root on each new machine, before its kubelet starts. Up to 64 KiB."`
	Registries           Registries `json:"registries,omitzero"`
	InstallNVIDIADrivers *bool      `json:"installNvidiaDrivers,omitempty" doc:"Default: on machines that are bought with GPUs."`
}

// MaxUserScript is the longest user script, in bytes. The coordinator delivers it, so no cloud's limit applies.
const MaxUserScript = 64 << 10

// InstallsNVIDIADrivers reports whether the agent installs the driver and the container toolkit where they are missing.
func (m *Machine) InstallsNVIDIADrivers() bool {
	if chosen := m.Template.InstallNVIDIADrivers; chosen != nil {
		return *chosen
	}
	return !m.SelfManaged() && m.GPUs > 0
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
	checkTaints(p, "spec.template.startupTaints", t.StartupTaints)
	t.Registries.validate(p)
	switch script := strings.TrimLeft(t.UserScript, "\ufeff \r\n"); {
	case len(t.UserScript) > MaxUserScript:
		p.Add("spec.template.userScript", "it has %d bytes and the limit is %d: have it download the rest", len(t.UserScript), MaxUserScript)
	case strings.HasPrefix(script, "#cloud-config"):
		p.Add("spec.template.userScript", "this is cloud-init's configuration: write a shell script, or one that starts with #!")
	}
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
	case len(content.IsLabelKey(key)) > 0:
		p.Add(field, "%q is not a valid key: use up to 63 letters, digits, '-', '_' and '.', after an optional domain and slash", key)
	case ReservedKey(key):
		p.Add(field, "%q is reserved for Kubernetes or Drover: use a key in your own domain", key)
	case len(content.IsLabelValue(value)) > 0:
		p.Add(field, "%q is not a valid value: use up to 63 letters, digits, '-', '_' and '.'", value)
	}
}
