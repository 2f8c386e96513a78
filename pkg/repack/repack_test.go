package repack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/planner/plannertest"
	"drover.dev/drover/pkg/repack"
)

var (
	small = plannertest.Offer("small", "a", 2, 8192, 0.10)
	large = plannertest.Offer("large", "a", 8, 32768, 0.30)
)

func changed(o api.Offer, edit func(*api.Offer)) api.Offer {
	edit(&o)
	return o
}

func priced(o api.Offer, name api.InstanceType, price float64) api.Offer {
	return changed(o, func(o *api.Offer) { o.InstanceType, o.HourlyCost = name, api.MoneyFromFloat(price) })
}

// cluster has machines of one offer that are all due, each with one pod.
func cluster(on api.Offer, offers []api.Offer, pod *corev1.Pod, machines int) repack.Input {
	in := repack.Input{Cluster: planner.Input{Pools: []planner.Pool{{Offers: offers}}}, Allowed: machines, MinSaving: 0.05, KeepSupplements: true}
	for i, pod := range plannertest.Replicas(machines, pod) {
		node := plannertest.NodeOf(fmt.Sprint("m", i), in.Cluster, &in.Cluster.Pools[0], &on)
		pod.Spec.NodeName = node.Name
		in.Cluster.Nodes = append(in.Cluster.Nodes, planner.Node{Node: node, Pods: []*corev1.Pod{pod}})
		load := repack.LoadOf(node, []*corev1.Pod{pod})
		in.Machines = append(in.Machines, &repack.Machine{
			Name: api.MachineName(node.Name), Offer: &on, Load: load, Underused: load.Used() < 0.5, Steady: true, Due: true, Soon: true,
		})
	}
	return in
}

func TestFind(t *testing.T) {
	light, full := plannertest.Pod("web", "1500m", "1Gi"), plannertest.Pod("web", "7", "1Gi")
	spot := changed(priced(large, "large", 0.1), func(o *api.Offer) { o.CapacityType = api.Spot })
	elsewhere := changed(priced(large, "large", 0.2), func(o *api.Offer) { o.Zone = "b" })
	for _, tc := range []struct {
		name string
		in   repack.Input
		edit func(*repack.Input)
		want string
	}{
		{"an oversized machine is swapped", cluster(large, []api.Offer{small, large}, light, 1), nil, "1 for [small]"},
		{"machines of the only type merge with no purchase", cluster(large, []api.Offer{large}, light, 4), nil, "2 for []"},
		{"pods that repel each other do not merge", cluster(large, []api.Offer{large}, plannertest.Pod("web", "1", "1Gi", plannertest.Apart("web", corev1.LabelHostname)), 2), nil, "nothing cheaper"},
		{"a small saving is not worth it", cluster(large, []api.Offer{large, priced(large, "other", 0.29)}, full, 1), nil, "would save 3.3%"},
		{"a larger one is", cluster(large, []api.Offer{large, priced(large, "other", 0.27)}, full, 1), nil, "1 for [other]"},
		{"unless the pods have just moved", cluster(large, []api.Offer{large, priced(large, "other", 0.27)}, full, 1), func(in *repack.Input) { in.Machines[0].Moved = true }, "worth it from 25%"},
		{"no machine is swapped for its own type", cluster(large, []api.Offer{large, elsewhere}, full, 1), nil, "nothing cheaper"},
		{"a supplement is not swapped for spot", cluster(large, []api.Offer{large, spot}, full, 1), func(in *repack.Input) { in.Machines[0].Supplement = true }, "nothing cheaper"},
		{"unless the Fleet opts in", cluster(large, []api.Offer{large, spot}, full, 1), func(in *repack.Input) { in.Machines[0].Supplement, in.KeepSupplements = true, false }, "1 for [large]"},
		{"the threshold alone buys nothing", cluster(large, []api.Offer{small, large}, light, 1), func(in *repack.Input) { in.Machines[0].Steady = false }, "fits on no other machine"},
		{"well-used machines merge", cluster(large, []api.Offer{large}, light, 2), func(in *repack.Input) { in.Machines[0].Underused, in.Machines[1].Due = false, false }, "1 for []"},
		{"but not into one that may soon be empty", cluster(large, []api.Offer{large}, light, 2), func(in *repack.Input) {
			in.Machines[0].Underused, in.Machines[1].Due, in.Machines[1].Fleeting = false, false, true
		}, "nothing cheaper"},
		{"as an underused one does", cluster(large, []api.Offer{large}, light, 2), func(in *repack.Input) { in.Machines[1].Due, in.Machines[1].Fleeting = false, true }, "1 for []"},
		{"the budget bounds a step", cluster(large, []api.Offer{priced(small, "small", 0.05), large}, light, 20), func(in *repack.Input) { in.Allowed = 2 }, "2 for [small small]"},
	} {
		if tc.edit != nil {
			tc.edit(&tc.in)
		}
		found := repack.Find(tc.in)
		if found.Step == nil && slices.ContainsFunc(tc.in.Machines, func(m *repack.Machine) bool { return found.Kept[m.Name] == "" }) {
			found = repack.Find(tc.in)
		}
		got := found.Kept["m0"]
		if step := found.Step; step != nil {
			var types []api.InstanceType
			for _, m := range step.New {
				types = append(types, m.Offer.InstanceType)
			}
			got = fmt.Sprint(len(step.Old), " for ", types)
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}
