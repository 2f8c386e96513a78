package main

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/bench/internal/inputs"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// live times small batches in a cluster of about 1,000 full nodes, with every offer of a cloud in three zones.
func (b *bench) live() error {
	p, err := inputs.ReadPool(b.data, "aws-all")
	if err != nil {
		return err
	}
	small, err := inputs.ReadPool(b.data, "aws-modern-16")
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(b.seed, 0)) //nolint:gosec // a seed must give the same workload again
	in := planner.Input{Pools: []planner.Pool{{Offers: p.InEveryZone()}}, Scheduling: inputs.Scheduling}
	var capped inputs.Pool
	for _, o := range small {
		if o.CPU <= 16 {
			capped = append(capped, o)
		}
	}
	running := planner.Solve(planner.Input{Pods: inputs.Mix(random, 21_000, 0).Pods(), Pools: []planner.Pool{{Offers: capped}}, Scheduling: inputs.Scheduling})
	for i, m := range running.Machines {
		m.Offer.Zone = inputs.Zones[i%len(inputs.Zones)]
		node := &corev1.Node{
			Name: fmt.Sprint("node-", i), Labels: api.NodeLabels(m.Offer, "", nil),
			Status: corev1.NodeStatus{Allocatable: inputs.Scheduling.Allocatable(m.Offer)},
		}
		node.Labels[corev1.LabelHostname] = node.Name
		in.Nodes = append(in.Nodes, planner.Node{Node: node, Pods: m.Pods})
	}
	b.row("BATCH\tNODES\tOFFERS\tMACHINES\tCPU MS")
	for _, h := range []heat{{kind: "mix", pods: 1}, {kind: "mix", pods: 10}, {kind: "mix", pods: 50}, {kind: "diverse", pods: 50}} {
		in.Pods = h.generate(b.seed).Pods()
		plan, seconds := timed(in, 9)
		b.row("%s-%d\t%d\t%d\t%d\t%.1f", h.kind, h.pods, len(in.Nodes), len(in.Pools[0].Offers), len(plan.Machines), seconds*1000)
	}
	return nil
}
