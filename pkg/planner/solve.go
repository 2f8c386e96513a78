package planner

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/api"
)

type need struct {
	pod      *corev1.Pod
	requests amounts
	// alone is the price of the pod's share of the cheapest offer that holds it.
	alone float64
}

type choice struct {
	pool  *Pool
	offer *api.Offer
	room
}

// Solve fills existing nodes, then buys one machine at a time: the one that gives the most for its price.
func Solve(in Input) Plan {
	plan := Plan{Placed: map[api.MachineName][]*corev1.Pod{}}
	needs := make([]need, len(in.Pods))
	for i, pod := range in.Pods {
		needs[i] = need{pod: pod, requests: requestsOf(pod)}
	}
	slices.SortStableFunc(needs, func(a, b need) int {
		return cmp.Or(cmp.Compare(b.requests[corev1.ResourceCPU], a.requests[corev1.ResourceCPU]),
			cmp.Compare(b.requests[corev1.ResourceMemory], a.requests[corev1.ResourceMemory]))
	})
	for _, node := range in.Nodes {
		if node.Closed || len(needs) == 0 {
			continue
		}
		var taken []need
		if taken, needs = fill(newRoom(node.Node, node.Pods, in.Daemons), needs, false); len(taken) > 0 {
			plan.Placed[api.MachineName(node.Name)] = podsOf(taken)
		}
	}
	in.Pools = slices.Clone(in.Pools)
	choices := choicesOf(in)
	price(needs, choices)
	for len(needs) > 0 {
		best := pick(in, choices, needs)
		if best == nil {
			break
		}
		var taken []need
		taken, needs = fill(best.clone(), needs, true)
		best.pool.Used, in.Used = best.pool.Used.With(best.offer), in.Used.With(best.offer)
		plan.Machines = append(plan.Machines, Machine{Fleet: best.pool.Fleet, Offer: best.offer, Pods: podsOf(taken)})
	}
	for _, n := range needs {
		plan.Unplaced = append(plan.Unplaced, Unplaced{Pod: n.pod, Reason: explain(in, choices, n)})
	}
	return plan
}

func choicesOf(in Input) []choice {
	var choices []choice
	for i := range in.Pools {
		pool := &in.Pools[i]
		for j := range pool.Offers {
			offer := &pool.Offers[j]
			node := &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Labels: api.NodeLabels(offer, pool.Fleet, pool.Labels)},
				Spec:       corev1.NodeSpec{Taints: api.NodeTaints(pool.Taints)},
				Status:     corev1.NodeStatus{Allocatable: in.Scheduling.Allocatable(offer)},
			}
			choices = append(choices, choice{pool: pool, offer: offer, room: newRoom(node, nil, in.Daemons)})
		}
	}
	return choices
}

func price(needs []need, choices []choice) {
	for i := range needs {
		n := &needs[i]
		for _, c := range choices {
			if !c.admits(*n, true) {
				continue
			}
			var share float64
			for name, amount := range n.requests {
				share = max(share, float64(amount)/float64(max(c.free[name], 1)))
			}
			if cost := share * c.offer.HourlyCost.Float(); n.alone == 0 || cost < n.alone {
				n.alone = cost
			}
		}
	}
}

func pick(in Input, choices []choice, needs []need) (best *choice) {
	var bestValue float64
	for i := range choices {
		c := &choices[i]
		if c.soldOutOrLimited(in) != "" {
			continue
		}
		taken, _ := fill(c.clone(), needs, true)
		var worth float64
		for _, n := range taken {
			worth += n.alone
		}
		if value := worth / c.offer.HourlyCost.Float(); len(taken) > 0 && (best == nil || value > bestValue) {
			best, bestValue = c, value
		}
	}
	return best
}

func (c *choice) soldOutOrLimited(in Input) string {
	if c.offer.SoldOut {
		return "out of stock"
	}
	if limit := c.pool.Limits.Exceeded(c.pool.Used.With(c.offer)); limit != "" {
		return fmt.Sprintf("over %s of Fleet %s", limit, c.pool.Fleet)
	}
	if limit := in.Limits.Exceeded(in.Used.With(c.offer)); limit != "" {
		return fmt.Sprintf("over the cluster's %s", limit)
	}
	return ""
}

func (r room) admits(n need, buying bool) bool { return r.refusal(n, buying) == "" }

func (r room) refusal(n need, buying bool) string {
	switch {
	case !r.free.holds(n.requests):
		return "too small"
	case !selects(n.pod, r.node):
		return "not matching the pod's node selector or affinity"
	case !tolerates(n.pod, r.node):
		return "tainted"
	case buying && r.node.Labels[corev1.LabelArchStable] != string(api.AMD64) && !namesArch(n.pod):
		return "not amd64"
	}
	return ""
}

func namesArch(pod *corev1.Pod) bool {
	if _, ok := pod.Spec.NodeSelector[corev1.LabelArchStable]; ok {
		return true
	}
	a := pod.Spec.Affinity
	if a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	return slices.ContainsFunc(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(t corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(t.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == corev1.LabelArchStable })
	})
}

func fill(r room, needs []need, buying bool) (taken, left []need) {
	for _, n := range needs {
		if r.admits(n, buying) {
			r.free.take(n.requests)
			taken = append(taken, n)
		} else {
			left = append(left, n)
		}
	}
	return taken, left
}

func podsOf(needs []need) []*corev1.Pod {
	pods := make([]*corev1.Pod, len(needs))
	for i, n := range needs {
		pods[i] = n.pod
	}
	return pods
}

func explain(in Input, choices []choice, n need) string {
	if len(choices) == 0 {
		return "no Fleet has an offer: apply a Fleet"
	}
	var causes []string
	counts := map[string]int{}
	for _, c := range choices {
		cause := cmp.Or(c.refusal(n, true), c.soldOutOrLimited(in))
		if counts[cause]++; counts[cause] == 1 {
			causes = append(causes, cause)
		}
	}
	reason := fmt.Sprintf("none of %d offers can be bought for it", len(choices))
	for _, cause := range causes {
		reason += fmt.Sprintf("; %d %s", counts[cause], cause)
	}
	return reason
}
