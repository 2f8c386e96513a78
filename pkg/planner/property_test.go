package planner_test

import (
	"flag"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/planner/plannertest"
)

var seeds = flag.Uint64("seeds", 300, "how many problems each property is tried on")

func TestEveryPlanIsFeasibleAndRepeats(t *testing.T) {
	var pods, placed int
	for seed := range *seeds {
		recipe := plannertest.Recipe{Workloads: 2 + int(seed%5), MostReplicas: 5, Topology: true, Nodes: seed%2 == 0, Limits: seed%3 == 0}
		in := plannertest.Generate(seed, recipe)
		plan := planner.Solve(in)
		_, steps, err := plannertest.Check(in, plan)
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		pods, placed = pods+len(in.Pods), placed+len(steps)
		if again := planner.Solve(in); !reflect.DeepEqual(plan, again) {
			t.Errorf("seed %d: a second run gave another plan", seed)
		}
		fresh := plannertest.Generate(seed, recipe)
		if in.Images, fresh.Images = nil, nil; !reflect.DeepEqual(in, fresh) {
			t.Errorf("seed %d: the input was changed", seed)
		}
	}
	if placed < pods*6/10 {
		t.Errorf("only %d of %d pods were placed, so little was checked", placed, pods)
	}
}

// An explanation rules out every offer, so a pod must not be left over while one is left that nothing rules out.
func TestAPodIsLeftOverOnlyWhenNoOfferTakesIt(t *testing.T) {
	for seed := range *seeds {
		in := plannertest.Generate(seed, plannertest.Recipe{Workloads: 8, MostReplicas: 6, Nodes: true, Limits: true})
		plan := planner.Solve(in)
		if _, _, err := plannertest.Check(in, plan); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		for _, m := range plan.Machines {
			pool := &in.Pools[slices.IndexFunc(in.Pools, func(p planner.Pool) bool { return p.Fleet == m.Fleet })]
			pool.Used, in.Used = pool.Used.With(m.Offer), in.Used.With(m.Offer)
		}
		for _, u := range slices.CompactFunc(plan.Unplaced, func(a, b planner.Unplaced) bool { return planner.Workload(a.Pod) == planner.Workload(b.Pod) }) {
			if cheapestMachine(in, []*corev1.Pod{u.Pod}) != never {
				t.Errorf("seed %d: a machine could be bought for %s, but: %s", seed, u.Pod.Name, u.Reason)
			}
			counted := 0
			for _, r := range u.Removed {
				counted += r.Offers
			}
			if offers := len(in.Pools[0].Offers) + len(in.Pools[1].Offers); counted != offers {
				t.Errorf("seed %d: %d of %d offers are accounted for in: %s", seed, counted, offers, u.Reason)
			}
		}
	}
}

func TestLargePlansAreFeasible(t *testing.T) {
	for seed := range *seeds/100 + 1 {
		for _, recipe := range []plannertest.Recipe{{Workloads: 25, MostReplicas: 20}, {Workloads: 300, MostReplicas: 2, Limits: seed%2 == 1}} {
			in := plannertest.Generate(seed, recipe)
			plan := planner.Solve(in)
			if _, _, err := plannertest.Check(in, plan); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
			for _, u := range plan.Unplaced {
				if strings.Contains(u.Reason, "once they are all placed") {
					t.Fatalf("seed %d: the planner gave up on %s", seed, u.Pod.Name)
				}
			}
		}
	}
}

const never api.Money = math.MaxInt64 / 16

// cheapestMachine tries every offer on some pods.
func cheapestMachine(in planner.Input, pods []*corev1.Pod) api.Money {
	best := never
	for _, pool := range in.Pools {
		for _, o := range pool.Offers {
			if o.SoldOut || o.HourlyCost >= best || pool.Limits.Exceeded(pool.Used.With(&o))+in.Limits.Exceeded(in.Used.With(&o)) != "" {
				continue
			}
			var c plannertest.Cluster
			c.Add(plannertest.NodeOf("new", in, &pool, &o), nil, in.Daemons)
			if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
				step := plannertest.Step{Pod: pod, Node: c.Nodes[0]}
				refusal := c.Refusal(step)
				c.Running = append(c.Running, step)
				return refusal != nil
			}) {
				best = o.HourlyCost
			}
		}
	}
	return best
}

// bruteForce tries every way to split the pods among machines.
func bruteForce(in planner.Input, pods []*corev1.Pod) api.Money {
	alone := make([]api.Money, 1<<len(pods))
	for set := range alone {
		var some []*corev1.Pod
		for i, pod := range pods {
			if set>>i&1 == 1 {
				some = append(some, pod)
			}
		}
		alone[set] = cheapestMachine(in, some)
	}
	var split func(next int, machines []int) api.Money
	split = func(next int, machines []int) (best api.Money) {
		if next == len(pods) {
			for _, set := range machines {
				best += alone[set]
			}
			return best
		}
		best = split(next+1, append(slices.Clone(machines), 1<<next))
		for m := range machines {
			joined := slices.Clone(machines)
			joined[m] |= 1 << next
			best = min(best, split(next+1, joined))
		}
		return best
	}
	return split(0, nil)
}

func TestSmallPlansCostWhatBruteForceFinds(t *testing.T) {
	for seed := range *seeds / 3 {
		in := plannertest.Generate(seed, plannertest.Recipe{Workloads: 4, MostReplicas: 3})
		in.Pods = slices.DeleteFunc(in.Pods, func(pod *corev1.Pod) bool { return cheapestMachine(in, []*corev1.Pod{pod}) == never })
		in.Pods = in.Pods[:min(len(in.Pods), 7)]
		plan := planner.Solve(in)
		if got, want := plan.HourlyCost(), bruteForce(in, in.Pods); got != want || len(plan.Unplaced) > 0 {
			t.Errorf("seed %d: the plan costs %v and leaves %d pods; the best costs %v", seed, got, len(plan.Unplaced), want)
		}
	}
}

func TestTheCheckerRefusesABadPlan(t *testing.T) {
	for name, pod := range map[string]*corev1.Pod{
		"too little cpu": plannertest.Pod("web", "1", "1Mi"),
		"host port":      plannertest.Pod("web", "1m", "1Mi", plannertest.HostPort("", 80)),
		"anti-affinity":  plannertest.Pod("web", "1m", "1Mi", plannertest.Apart("web", corev1.LabelHostname)),
		"spread":         plannertest.Pod("web", "1m", "1Mi", plannertest.Spread(corev1.LabelHostname, 1)),
	} {
		in := input(plannertest.Replicas(4, pod), plannertest.Offer("small", "a", 2, 4096, 1))
		offer := &in.Pools[0].Offers[0]
		plan := planner.Plan{Machines: []planner.Machine{{Fleet: fleet, Offer: offer, Pods: in.Pods[:3]}, {Fleet: fleet, Offer: offer, Pods: in.Pods[3:]}}}
		if _, _, err := plannertest.Check(in, plan); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
