package plannertest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	requests "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// errForNow marks a refusal that placing other pods may lift.
var errForNow = errors.New("for now")

// Refusal says why the scheduler would not put a pod on a node, or is nil. It knows the rules that Generate uses.
func (c *Cluster) Refusal(s Step) error {
	switch {
	case !selects(s.Pod, s.Node):
		return errors.New("node selector or affinity")
	case !tolerates(s.Pod, s.Node):
		return errors.New("taint")
	}
	for _, filter := range []func(Step) error{c.resources, c.ports, c.antiAffinity, c.affinity, c.spread} {
		if err := filter(s); err != nil {
			return err
		}
	}
	return nil
}

func selects(pod *corev1.Pod, node *corev1.Node) bool {
	match, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return match && err == nil
}

func tolerates(pod *corev1.Pod, node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
	})
}

func (c *Cluster) on(node *corev1.Node) (pods []*corev1.Pod) {
	for _, r := range c.Running {
		if r.Node == node {
			pods = append(pods, r.Pod)
		}
	}
	return pods
}

func (c *Cluster) resources(s Step) error {
	asks := func(pod *corev1.Pod) corev1.ResourceList {
		list := requests.PodRequests(pod, requests.PodResourcesOptions{})
		list[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
		return list
	}
	sum := asks(s.Pod)
	for _, other := range c.on(s.Node) {
		for name, amount := range asks(other) {
			if total, wanted := sum[name]; wanted {
				total.Add(amount)
				sum[name] = total
			}
		}
	}
	for name, total := range sum {
		if total.Cmp(s.Node.Status.Allocatable[name]) > 0 {
			return fmt.Errorf("too little %s", name)
		}
	}
	return nil
}

func (c *Cluster) ports(s Step) error {
	for _, other := range c.on(s.Node) {
		for _, a := range s.Pod.Spec.Containers[0].Ports {
			for _, b := range other.Spec.Containers[0].Ports {
				if a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || a.HostIP == "" || b.HostIP == "") {
					return fmt.Errorf("host port %d", a.HostPort)
				}
			}
		}
	}
	return nil
}

func terms(pod *corev1.Pod) (near, apart []corev1.PodAffinityTerm) {
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		near = a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		apart = a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return near, apart
}

func matches(selector *metav1.LabelSelector, owner, pod *corev1.Pod) bool {
	return owner.Namespace == pod.Namespace && labels.SelectorFromValidatedSet(selector.MatchLabels).Matches(labels.Set(pod.Labels))
}

func together(key string, a, b *corev1.Node) bool {
	return a.Labels[key] != "" && a.Labels[key] == b.Labels[key]
}

func (c *Cluster) antiAffinity(s Step) error {
	shuns := func(a, b Step) bool {
		_, apart := terms(a.Pod)
		return slices.ContainsFunc(apart, func(t corev1.PodAffinityTerm) bool {
			return together(t.TopologyKey, a.Node, b.Node) && matches(t.LabelSelector, a.Pod, b.Pod)
		})
	}
	for _, other := range c.Running {
		if shuns(s, other) || shuns(other, s) {
			return fmt.Errorf("anti-affinity with %s", other.Pod.Name)
		}
	}
	return nil
}

func (c *Cluster) affinity(s Step) error {
	near, _ := terms(s.Pod)
	sought := func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(near, func(t corev1.PodAffinityTerm) bool { return !matches(t.LabelSelector, s.Pod, pod) })
	}
	met, anywhere := true, false
	for _, t := range near {
		if s.Node.Labels[t.TopologyKey] == "" {
			return fmt.Errorf("no label %s", t.TopologyKey)
		}
		met = met && slices.ContainsFunc(c.Running, func(r Step) bool { return sought(r.Pod) && together(t.TopologyKey, r.Node, s.Node) })
		anywhere = anywhere || slices.ContainsFunc(c.Running, func(r Step) bool { return sought(r.Pod) && r.Node.Labels[t.TopologyKey] != "" })
	}
	if met || !anywhere && sought(s.Pod) {
		return nil
	}
	return fmt.Errorf("affinity, %w", errForNow)
}

func (c *Cluster) spread(s Step) error {
	hard := slices.DeleteFunc(slices.Clone(s.Pod.Spec.TopologySpreadConstraints), func(t corev1.TopologySpreadConstraint) bool {
		return t.WhenUnsatisfiable == corev1.ScheduleAnyway
	})
	for _, t := range hard {
		counts := map[string]int32{}
		for _, node := range c.Nodes {
			if slices.ContainsFunc(hard, func(t corev1.TopologySpreadConstraint) bool { return node.Labels[t.TopologyKey] == "" }) ||
				t.NodeAffinityPolicy == nil && !selects(s.Pod, node) || t.NodeTaintsPolicy != nil && !tolerates(s.Pod, node) {
				continue
			}
			counts[node.Labels[t.TopologyKey]] += 0
			for _, pod := range c.on(node) {
				if matches(t.LabelSelector, s.Pod, pod) {
					counts[node.Labels[t.TopologyKey]]++
				}
			}
		}
		here, known := counts[s.Node.Labels[t.TopologyKey]]
		if !known {
			return fmt.Errorf("no label %s", t.TopologyKey)
		}
		least := slices.Min(slices.Collect(maps.Values(counts)))
		if t.MinDomains != nil && len(counts) < int(*t.MinDomains) {
			least = 0
		}
		if matches(t.LabelSelector, s.Pod, s.Pod) {
			here++
		}
		if here-least > t.MaxSkew {
			return fmt.Errorf("spread on %s, %w", t.TopologyKey, errForNow)
		}
	}
	return nil
}
