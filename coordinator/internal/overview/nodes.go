package overview

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

func amountsOf(list corev1.ResourceList) api.Amounts {
	gpus := list[api.ResourceGPU]
	return api.Amounts{CPU: list.Cpu().MilliValue(), Memory: list.Memory().Value(), GPUs: gpus.Value()}
}

func (s *Service) podsOn(name api.MachineName) []api.NodePod {
	pods := []api.NodePod{}
	for _, pod := range s.View.PodsOn(name) {
		// A static pod runs under the UID that its mirror names.
		uid := cmp.Or(pod.Annotations[corev1.MirrorPodAnnotationKey], string(pod.UID))
		pods = append(pods, api.NodePod{UID: uid, Name: api.PodName(pod.Namespace + "/" + pod.Name), Phase: string(pod.Status.Phase), Requests: planner.Requests(pod)})
	}
	slices.SortFunc(pods, func(a, b api.NodePod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

// ServeTenants tells an agent of the pods on its own machine.
func (s *Service) ServeTenants(w http.ResponseWriter, _ *http.Request, m *api.Machine) error {
	var tenants agentapi.Tenants
	if node := s.View.NodeOf(m); node != nil {
		tenants = agentapi.Tenants{Allocatable: amountsOf(node.Status.Allocatable), Pods: s.podsOn(m.Name)}
	}
	web.Reply(w, tenants, nil)
	return nil
}

func (s *Service) node(ctx context.Context, name api.MachineName) (api.Node, error) {
	node := s.View.Node(name)
	if node == nil {
		return api.Node{}, api.Errorf(http.StatusNotFound, "the cluster has no Node %q: see `drover machines describe`", name)
	}
	described := api.Node{
		KubeletVersion: node.Status.NodeInfo.KubeletVersion, Annotations: node.Annotations, Labels: node.Labels,
		Allocatable: map[string]string{}, Pods: s.podsOn(name),
	}
	for name, quantity := range node.Status.Allocatable {
		described.Allocatable[string(name)] = quantity.String()
	}
	for _, t := range node.Spec.Taints {
		described.Taints = append(described.Taints, api.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	for _, c := range node.Status.Conditions {
		described.Conditions = append(described.Conditions, api.NodeCondition{Type: string(c.Type), Status: string(c.Status), Message: c.Message, Since: c.LastTransitionTime.Time})
	}
	events, err := s.View.Client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{
		FieldSelector: fields.Set{"involvedObject.kind": "Node", "involvedObject.name": node.Name}.String(),
	})
	if err != nil {
		return described, fmt.Errorf("list the Node's events: %w", err)
	}
	for _, e := range events.Items {
		described.Events = append(described.Events, api.NodeEvent{
			At: cmp.Or(e.LastTimestamp.Time, e.EventTime.Time), Warning: e.Type == corev1.EventTypeWarning, Reason: e.Reason, Message: e.Message,
		})
	}
	slices.SortStableFunc(described.Events, func(a, b api.NodeEvent) int { return b.At.Compare(a.At) })
	return described, nil
}
