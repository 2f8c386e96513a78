package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/bench/internal/inputs"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/repack"
)

// halfEmpty returns a cluster of 1,000 machines that were planned full and have lost half their pods, and their offers.
func halfEmpty(p inputs.Pool, seed uint64) (in planner.Input, offers []*api.Offer) {
	const machines = 1000
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a seed must give the same workload again
	in = planner.Input{Pools: []planner.Pool{{Offers: p.InEveryZone()}}, Scheduling: inputs.Scheduling}
	var full planner.Plan
	for pods := 10_000; len(full.Machines) < machines; pods *= 2 {
		full = planner.Solve(planner.Input{Pods: inputs.Mix(random, pods, 0).Pods(), Pools: in.Pools, Scheduling: inputs.Scheduling})
	}
	for i, j := range random.Perm(len(full.Machines))[:machines] {
		m := full.Machines[j]
		node := &corev1.Node{
			Name: fmt.Sprint("node-", i), Labels: api.NodeLabels(m.Offer, "", nil),
			Status: corev1.NodeStatus{Allocatable: inputs.Scheduling.Allocatable(m.Offer)},
		}
		pods := slices.DeleteFunc(m.Pods, func(*corev1.Pod) bool { return random.IntN(2) == 0 })
		for _, pod := range pods {
			pod.Spec.NodeName = node.Name
		}
		in.Nodes, offers = append(in.Nodes, planner.Node{Node: node, Pods: pods}), append(offers, m.Offer)
	}
	return in, offers
}

// timedSearch returns the median CPU time of a search that starts cold, by adding up every machine's requests.
func timedSearch(cluster planner.Input, offers []*api.Offer, allowed, runs int) (step *repack.Step, seconds float64) {
	times := make([]time.Duration, runs)
	for i := range times {
		runtime.GC()
		start := cpuTime()
		in := repack.Input{Cluster: cluster, Allowed: allowed, MinSaving: 0.05}
		for j, node := range cluster.Nodes {
			load := repack.LoadOf(node.Node, node.Pods)
			if load.Pods > 0 {
				in.Machines = append(in.Machines, &repack.Machine{
					Name: api.MachineName(node.Name), Offer: offers[j], Load: load, Underused: load.Used() < 0.5, Steady: true, Due: true, Soon: true,
				})
			}
		}
		step = repack.Find(in).Step
		times[i] = cpuTime() - start
	}
	slices.Sort(times)
	return step, times[runs/2].Seconds()
}

// moves times the search for moves among 1,000 machines beside a plan for their pods from nothing.
func (b *bench) moves(context.Context) error {
	const runs = 5
	b.row("POOL\tSEED\tPODS\tBUDGET\tOLD\tNEW\tSEARCH MS\tFRESH PLAN MS\tRATIO")
	for _, name := range b.pools {
		p, err := inputs.ReadPool(b.data, name)
		if err != nil {
			return err
		}
		for seed := b.seed; seed < b.seed+b.seeds; seed++ {
			cluster, offers := halfEmpty(p, seed)
			fresh := planner.Input{Pools: cluster.Pools, Scheduling: inputs.Scheduling}
			for _, node := range cluster.Nodes {
				fresh.Pods = append(fresh.Pods, node.Pods...)
			}
			_, planning := timed(fresh, runs)
			for _, budget := range []api.Budget{"10%", "100%"} {
				step, searching := timedSearch(cluster, offers, budget.Of(len(offers)), runs)
				if step == nil {
					return fmt.Errorf("no move was found on %s with seed %d", name, seed)
				}
				b.row("%s\t%d\t%d\t%s\t%d\t%d\t%.0f\t%.0f\t%.2f %s", name, seed, len(fresh.Pods), budget, len(step.Old), len(step.New),
					1000*searching, 1000*planning, searching/planning, b.target(searching <= planning, "slower than a fresh plan"))
			}
		}
	}
	return nil
}
