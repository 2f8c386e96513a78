// Package capacity describes the live cluster to the planner: the room that exists or is coming, and what may be bought.
package capacity

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/market"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// Survey reads the cluster for the planner.
type Survey struct {
	View   *kube.View
	Market *market.Market
}

// Input returns the cluster as it is, with no pods to place yet.
func (s *Survey) Input(state *store.State, now time.Time) planner.Input {
	settings, usage := records.SettingsOf(state), records.UsageOf(state)
	in := planner.Input{Nodes: s.nodes(state), Scheduling: settings.Scheduling, Limits: settings.Limits, Used: usage.Total}
	for _, set := range s.View.DaemonSets() {
		in.Daemons = append(in.Daemons, planner.DaemonPod(set))
	}
	// A node without a pod CIDR never turns Ready.
	most := max(usage.Total.Machines+records.ClusterOf(state).Network.MaxNodes()-len(in.Nodes), 0)
	if limit := in.Limits.Machines; limit == nil || *limit == api.Unlimited || *limit > most {
		in.Limits.Machines = &most
	}
	setbacks := purchase.Setbacks(state)
	for _, fleet := range records.Fleets.All(state) {
		name := fleet.Metadata.Name
		if !fleet.Deleting() && !now.Before(setbacks[name].Until()) {
			in.Pools = append(in.Pools, planner.Pool{
				Fleet: name, Offers: s.Market.Offers(state, fleet, now), Marks: fleet.Spec.Template.Marks,
				Limits: fleet.Spec.Limits, Used: usage.ByFleet[name],
			})
		}
	}
	return in
}

func (s *Survey) nodes(state *store.State) []planner.Node {
	var nodes []planner.Node
	for _, node := range s.View.Nodes() {
		name := api.MachineName(node.Name)
		m := records.Machines.Get(state, name)
		ours := m != nil && s.View.NodeOf(m) != nil
		booting := ours && m.Phase.Starting() && m.Role == api.Worker
		closed := node.Spec.Unschedulable || !booting && !kube.NodeReady(node) || ours && m.Phase.Leaving()
		if kube.HasTaint(node, api.StartupTaint) || kube.NodeReady(node) || booting {
			node = withoutPassingTaints(node)
		}
		nodes = append(nodes, planner.Node{Node: node, Pods: s.View.PodsOn(name), Closed: closed})
	}
	listed := map[string]bool{}
	for _, node := range nodes {
		listed[node.Name] = true
	}
	scheduling := records.SettingsOf(state).Scheduling
	for _, m := range records.Living(state) {
		if m.Phase.Starting() && m.Role == api.Worker && !listed[string(m.Name)] {
			nodes = append(nodes, planner.Node{Node: &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: string(m.Name), Labels: m.NodeLabels()},
				Spec:       corev1.NodeSpec{Taints: api.NodeTaints(m.Template.Taints)},
				Status:     corev1.NodeStatus{Allocatable: scheduling.Allocatable(&m.Offer)},
			}})
		}
	}
	return nodes
}

// withoutPassingTaints drops the taints that go by themselves, which must not cause a second purchase.
func withoutPassingTaints(node *corev1.Node) *corev1.Node {
	settled := *node
	settled.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return t.Key == api.StartupTaint.Key || t.Key == corev1.TaintNodeNotReady
	})
	return &settled
}
