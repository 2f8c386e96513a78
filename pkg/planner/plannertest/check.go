// Package plannertest generates problems for the planner and checks its plans.
//
// The checker restates kube-scheduler's filters as plainly as it can, pod by pod, and shares no logic with the planner.
package plannertest

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// Step is a pod on a node.
type Step struct {
	Pod  *corev1.Pod
	Node *corev1.Node
}

// Cluster is nodes and the pods on them.
type Cluster struct {
	Nodes   []*corev1.Node
	Running []Step
}

// Check returns an error if a plan loses or repeats a pod, breaks a limit, or is one that the scheduler would refuse.
// It also returns the cluster with the plan's machines in it, and the plan's pods in an order that the scheduler takes.
func Check(in planner.Input, plan planner.Plan) (Cluster, []Step, error) {
	var c Cluster
	var steps []Step
	add := func(node *corev1.Node, running, planned []*corev1.Pod) {
		c.Add(node, running, in.Daemons)
		for _, pod := range planned {
			steps = append(steps, Step{pod, node})
		}
	}
	for _, n := range in.Nodes {
		planned := plan.Placed[api.MachineName(n.Name)]
		if add(n.Node, n.Pods, planned); n.Closed && len(planned) > 0 {
			return c, nil, fmt.Errorf("the closed node %s is given pods", n.Name)
		}
	}
	pools := slices.Clone(in.Pools)
	for i, m := range plan.Machines {
		pool := &pools[slices.IndexFunc(pools, func(p planner.Pool) bool { return p.Fleet == m.Fleet })]
		pool.Used, in.Used = pool.Used.With(m.Offer), in.Used.With(m.Offer)
		if limit := pool.Limits.Exceeded(pool.Used) + in.Limits.Exceeded(in.Used); limit != "" {
			return c, nil, fmt.Errorf("machine %d is over %s", i, limit)
		}
		if m.Offer.SoldOut || len(m.Pods) == 0 || !slices.Contains(pool.Offers, *m.Offer) {
			return c, nil, fmt.Errorf("machine %d is empty, sold out or not on offer", i)
		}
		add(NodeOf(fmt.Sprint("new-", i), in, pool, m.Offer), nil, m.Pods)
	}
	if err := eachOnce(in.Pods, steps, plan.Unplaced); err != nil {
		return c, nil, err
	}
	search := ordering{Cluster: c, steps: steps, taken: make([]byte, len(steps)), deadEnds: map[string]bool{}}
	if search.Running = slices.Clone(c.Running); !search.extend() {
		return c, nil, fmt.Errorf("the scheduler takes the pods in no order: %w", search.refusal)
	}
	return c, search.Running[len(c.Running):], nil
}

// NodeOf returns the node that an offer would become.
func NodeOf(name string, in planner.Input, pool *planner.Pool, offer *api.Offer) *corev1.Node {
	labels := api.NodeLabels(offer, pool.Fleet, pool.Labels)
	labels[corev1.LabelHostname] = name
	return &corev1.Node{
		Name: name, Labels: labels, Spec: corev1.NodeSpec{Taints: api.NodeTaints(pool.Taints)},
		Status: corev1.NodeStatus{Allocatable: in.Scheduling.Allocatable(offer)},
	}
}

// Add adds a node with its pods, and those daemons that belong on it and are not among the pods.
func (c *Cluster) Add(node *corev1.Node, pods, daemons []*corev1.Pod) {
	c.Nodes = append(c.Nodes, node)
	for _, pod := range pods {
		c.Running = append(c.Running, Step{pod, node})
	}
	for _, daemon := range daemons {
		if selects(daemon, node) && tolerates(daemon, node) && !slices.Contains(pods, daemon) {
			c.Running = append(c.Running, Step{daemon, node})
		}
	}
}

func eachOnce(pods []*corev1.Pod, steps []Step, unplaced []planner.Unplaced) error {
	owed := map[*corev1.Pod]int{}
	for _, pod := range pods {
		owed[pod]++
	}
	for _, s := range steps {
		owed[s.Pod]--
	}
	for _, u := range unplaced {
		if owed[u.Pod]--; u.Reason == "" {
			return fmt.Errorf("%s is left without a reason", u.Pod.Name)
		}
	}
	for pod, n := range owed {
		if n != 0 {
			return fmt.Errorf("%s is in the plan %d times too few", pod.Name, n)
		}
	}
	return nil
}

// ordering searches depth first for an order of the steps.
type ordering struct {
	Cluster
	steps    []Step
	taken    []byte
	deadEnds map[string]bool
	refusal  error
}

const mostDeadEnds = 50_000

func (o *ordering) extend() bool {
	if !slices.Contains(o.taken, 0) {
		return true
	}
	if o.deadEnds[string(o.taken)] || len(o.deadEnds) > mostDeadEnds {
		return false
	}
	for i, step := range o.steps {
		// Replicas on one node are interchangeable.
		twin := i > 0 && o.taken[i-1] == 0 && o.steps[i-1].Node == step.Node && planner.Workload(o.steps[i-1].Pod) == planner.Workload(step.Pod)
		if o.taken[i] == 1 || twin {
			continue
		}
		if err := o.Refusal(step); err != nil {
			if o.refusal = fmt.Errorf("%s on %s: %w", step.Pod.Name, step.Node.Name, err); !errors.Is(err, errForNow) {
				break
			}
			continue
		}
		o.taken[i], o.Running = 1, append(o.Running, step)
		if o.extend() {
			return true
		}
		o.taken[i], o.Running = 0, o.Running[:len(o.Running)-1]
		if o.bystander(step.Pod) {
			break
		}
	}
	o.deadEnds[string(o.taken)] = true
	return false
}

// bystander reports whether no pod's spread or affinity counts this one, so that its turn makes no difference to others.
func (o *ordering) bystander(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(o.steps, func(s Step) bool {
		near, _ := terms(s.Pod)
		return slices.ContainsFunc(near, func(t corev1.PodAffinityTerm) bool { return matches(t.LabelSelector, s.Pod, pod) }) ||
			slices.ContainsFunc(s.Pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return matches(c.LabelSelector, s.Pod, pod) })
	})
}
