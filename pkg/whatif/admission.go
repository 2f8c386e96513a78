package whatif

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"drover.dev/drover/pkg/planner"
)

// admission changes a new pod as the API server would.
type admission struct {
	ranges     []*corev1.LimitRange
	priorities []*schedulingv1.PriorityClass
	runtimes   []*nodev1.RuntimeClass
}

func (f *Files) admission() admission {
	return admission{all[*corev1.LimitRange](f), all[*schedulingv1.PriorityClass](f), all[*nodev1.RuntimeClass](f)}
}

func (a admission) admit(pod *corev1.Pod) {
	spec := &pod.Spec
	planner.Default(spec)
	for _, r := range a.ranges {
		for _, item := range r.Spec.Limits {
			if r.Namespace == pod.Namespace && item.Type == corev1.LimitTypeContainer {
				requestDefaults(spec.InitContainers, item)
				requestDefaults(spec.Containers, item)
			}
		}
	}
	for _, class := range a.priorities {
		if spec.Priority == nil && (class.Name == spec.PriorityClassName || spec.PriorityClassName == "" && class.GlobalDefault) {
			spec.Priority = &class.Value
		}
	}
	for _, class := range a.runtimes {
		if class.Name != valueOr(spec.RuntimeClassName, "") {
			continue
		}
		if class.Overhead != nil {
			spec.Overhead = class.Overhead.PodFixed
		}
		if class.Scheduling != nil {
			selector := map[string]string{}
			maps.Copy(selector, spec.NodeSelector)
			maps.Copy(selector, class.Scheduling.NodeSelector)
			spec.NodeSelector, spec.Tolerations = selector, append(spec.Tolerations, class.Scheduling.Tolerations...)
		}
	}
}

func requestDefaults(containers []corev1.Container, item corev1.LimitRangeItem) {
	for i := range containers {
		// Each list stands in for those after it.
		requests := corev1.ResourceList{}
		for _, list := range []corev1.ResourceList{item.Min, item.Max, item.Default, item.DefaultRequest, containers[i].Resources.Requests} {
			maps.Copy(requests, list)
		}
		containers[i].Resources.Requests = requests
	}
}
