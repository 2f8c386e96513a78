package repack_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner/plannertest"
	"drover.dev/drover/pkg/repack"
)

func TestACampaignKeepsToItsPlanAsFarAsItHolds(t *testing.T) {
	huge := plannertest.Offer("huge", "a", 32, 131072, 2)
	for name, tc := range map[string]struct {
		meanwhile func(*model)
		want      string
	}{
		"nothing changes": {func(*model) {}, "[] [] [large] [] [] [] "},
		"a stranger takes room": {func(c *model) {
			c.put(len(c.Machines)-1, []*corev1.Pod{plannertest.Pod("stranger", "1", "1Gi")}, true)
		}, "[] [small] [large] [] [] [] "},
		"the rest sells out": {func(c *model) { c.Cluster.Pools[0].Offers = []api.Offer{small} }, "[] [] "},
	} {
		c := &model{Input: cluster(huge, []api.Offer{small, large, huge}, plannertest.Pod("web", "1800m", "1Gi"), 8), moves: map[*corev1.Pod]int{}, bought: 8}
		c.Allowed = 1
		c.take(repack.Find(c.Input).Step)
		c.take(c.campaign.Next(c.Input))
		tc.meanwhile(c)
		var got strings.Builder
		for step := c.campaign.Next(c.Input); step != nil; step = c.campaign.Next(c.Input) {
			types := []api.InstanceType{}
			for _, m := range step.New {
				types = append(types, m.Offer.InstanceType)
			}
			fmt.Fprint(&got, types, " ")
			c.take(step)
		}
		if got.String() != tc.want {
			t.Errorf("%s: the steps buy %q, want %q", name, got.String(), tc.want)
		}
	}
}

func TestAnEmptyMachineIsNoPartOfASaving(t *testing.T) {
	in := cluster(large, []api.Offer{small, large}, plannertest.Pod("web", "1500m", "1Gi"), 2)
	in.Cluster.Nodes[1].Pods, in.Machines[1].Due, in.Machines[1].Load = nil, false, repack.LoadOf(in.Cluster.Nodes[1].Node, nil)
	if step := repack.Find(in).Step; step == nil || step.Campaign != nil || step.Saving != large.HourlyCost-small.HourlyCost {
		t.Errorf("got %+v, want one machine swapped for a small one", step)
	}
}
