package repack_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/planner/plannertest"
	"drover.dev/drover/pkg/repack"
)

// model is a cluster in which pods land where a step plans them.
type model struct {
	repack.Input
	bought   int
	campaign *repack.Campaign
	moves    map[*corev1.Pod]int
}

func (c *model) add(offer *api.Offer, pods []*corev1.Pod, moved bool) {
	c.bought++
	node := plannertest.NodeOf(fmt.Sprint("m", c.bought), c.Cluster, &c.Cluster.Pools[0], offer)
	c.Cluster.Nodes = append(c.Cluster.Nodes, planner.Node{Node: node})
	c.Machines = append(c.Machines, &repack.Machine{Name: api.MachineName(node.Name), Offer: offer, Steady: true, Due: true, Soon: true})
	c.put(len(c.Machines)-1, pods, moved)
}

func (c *model) put(i int, pods []*corev1.Pod, moved bool) {
	node, m := &c.Cluster.Nodes[i], c.Machines[i]
	for _, pod := range pods {
		if pod.Spec.NodeName = node.Name; moved {
			c.moves[pod]++
		}
	}
	node.Pods = append(node.Pods, pods...)
	m.Load = repack.LoadOf(node.Node, node.Pods)
	m.Underused, m.Moved, m.Tried, m.Due = m.Load.Used() < 0.5, moved, false, true
}

func (c *model) index(name api.MachineName) int {
	return slices.IndexFunc(c.Machines, func(m *repack.Machine) bool { return m.Name == name })
}

func (c *model) take(step *repack.Step) {
	for _, old := range step.Old {
		i := c.index(old.Name)
		c.Machines, c.Cluster.Nodes = slices.Delete(c.Machines, i, i+1), slices.Delete(c.Cluster.Nodes, i, i+1)
	}
	for name, pods := range step.Onto {
		c.put(c.index(name), pods, true)
	}
	var bought []api.MachineName
	for _, wanted := range step.New {
		c.add(wanted.Offer, wanted.Pods, true)
		bought = append(bought, c.Machines[len(c.Machines)-1].Name)
	}
	if c.campaign = step.Campaign; c.campaign != nil {
		c.campaign.Took(step, bought)
	}
}

// settle takes steps under the default budget until there are none.
func (c *model) settle() {
	for {
		c.Allowed = api.Budget("10%").Of(len(c.Machines))
		if c.campaign != nil {
			if step := c.campaign.Next(c.Input); step != nil {
				c.take(step)
				continue
			}
			c.campaign = nil
		}
		found := repack.Find(c.Input)
		for name, why := range found.Kept {
			c.Machines[c.index(name)].Due = why == ""
		}
		if found.Step == nil && len(found.Kept) == 0 {
			for _, m := range c.Machines {
				m.Due = true
			}
			if found.Step = repack.FindPooled(c.Input); found.Step == nil {
				return
			}
		}
		if found.Step != nil {
			c.take(found.Step)
		}
	}
}

func TestAHalvedClusterSettlesNearAFreshPlanWithNoPodMovedTwice(t *testing.T) {
	var offers []api.Offer
	for gib, price := range map[int]float64{2: 0.034, 4: 0.0385, 8: 0.0504} {
		for _, cpu := range []int{1, 2, 4, 8, 16, 32, 48, 64} {
			offers = append(offers, plannertest.Offer(api.InstanceType(fmt.Sprint(gib, "x", cpu)), "a", cpu, api.MiB(cpu*gib*1024), price*float64(cpu)))
		}
	}
	slices.SortFunc(offers, func(a, b api.Offer) int { return int(a.HourlyCost - b.HourlyCost) })
	// One plan sees only some of the pods, so a single cluster can end a little further off than their sum.
	var bills, bests api.Money
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a seed must give the same case again
		fresh := planner.Input{Pools: []planner.Pool{{Offers: offers}}}
		fresh.Scheduling.Reserved = &api.Reserved{CPU: resource.MustParse("100m"), Memory: resource.MustParse("512Mi")}
		for len(fresh.Pods) < 1000 {
			cpu := []int{50, 100, 100, 250, 500, 500, 1000, 2000, 4000}[random.IntN(9)]
			pod := plannertest.Pod(fmt.Sprint("app", len(fresh.Pods)), fmt.Sprint(cpu, "m"), fmt.Sprint(min(cpu<<random.IntN(6)/2, 16384), "Mi"))
			fresh.Pods = append(fresh.Pods, plannertest.Replicas(1+random.IntN(1<<random.IntN(7)), pod)...)
		}
		c := &model{Cluster: planner.Input{Pools: fresh.Pools, Scheduling: fresh.Scheduling}, MinSaving: 0.05, moves: map[*corev1.Pod]int{}}
		full := planner.Solve(fresh).Machines
		fresh.Pods = nil
		for _, m := range full {
			left := slices.DeleteFunc(m.Pods, func(*corev1.Pod) bool { return random.IntN(2) == 0 })
			fresh.Pods = append(fresh.Pods, left...)
			c.add(m.Offer, left, false)
		}
		c.settle()
		var bill api.Money
		for _, m := range c.Machines {
			bill += m.Offer.HourlyCost
		}
		twice := slices.DeleteFunc(slices.Clone(fresh.Pods), func(pod *corev1.Pod) bool { return c.moves[pod] < 2 })
		best := planner.Solve(fresh)
		if bills, bests = bills+bill, bests+best.HourlyCost(); bill > best.HourlyCost().Times(1.04) || len(twice) > 0 {
			t.Errorf("seed %d: the bill is %s against %s, and %d pods moved twice", seed, bill, best.HourlyCost(), len(twice))
		}
	}
	if bills > bests.Times(1.02) {
		t.Errorf("the bills add up to %s against %s", bills, bests)
	}
}
