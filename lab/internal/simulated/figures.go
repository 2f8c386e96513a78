package simulated

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

const byNode = "node"

// answer has made-up figures for the machine and its pods, which take as long to send as real ones, and no history.
func (k *kubelet) answer(question agentapi.Question) agentapi.Answer {
	if question.Period > 0 || k.desired.Load() == nil {
		return agentapi.Answer{}
	}
	figures := api.Figures{At: time.Now().Truncate(time.Second), CPU: 123.45, Memory: 234567890, NetworkIn: 3456.78, NetworkOut: 4567.89, CPUReserved: 3.16, MemoryReserved: 2.52}
	latest := map[api.PodName]api.Figures{"": figures}
	pods, _ := k.indexer.ByIndex(byNode, string(k.desired.Load().Name)) // fails only for an unknown index
	for _, obj := range pods {
		if pod, ok := obj.(*corev1.Pod); ok {
			latest[api.PodName(pod.Namespace+"/"+pod.Name)] = figures
		}
	}
	return question.WithLatest(latest)
}

func nodeOfPod(obj any) (names []string, _ error) {
	if pod, ok := obj.(*corev1.Pod); ok {
		names = append(names, pod.Spec.NodeName)
	}
	return names, nil
}
