// Package planner chooses the cheapest machines that hold a set of pods.
//
// It reads no clock and calls no cloud, so equal inputs give equal plans. Buying is the caller's job.
package planner

import (
	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
)

// Input is a cluster as the planner sees it. The planner changes nothing in it.
type Input struct {
	// Pods need a place.
	Pods []*corev1.Pod
	// Nodes exist or are booting. Room on them is used first.
	Nodes []Node
	// Daemons holds one pod for each DaemonSet, as it would be created.
	Daemons []*corev1.Pod
	Pools   []Pool
	// Limits and Used are for all pools together.
	Limits api.Limits
	Used   api.Usage
	// Scheduling gives each offer's allocatable.
	Scheduling api.Scheduling
}

// Node is a node with the pods that it has or is promised.
type Node struct {
	*corev1.Node
	Pods []*corev1.Pod
	// Closed nodes take no more pods.
	Closed bool
}

// Pool is what one Fleet may buy.
type Pool struct {
	Fleet api.FleetName
	// Offers are priced in one currency across all pools.
	Offers []api.Offer
	api.Marks
	Limits api.Limits
	Used   api.Usage
}

// Plan gives every pod of the Input a place or a reason.
type Plan struct {
	Machines []Machine
	// Placed holds the pods that fit on a node of the Input, by the node's name.
	Placed   map[api.MachineName][]*corev1.Pod
	Unplaced []Unplaced
}

// Machine is one machine to buy.
type Machine struct {
	Fleet api.FleetName
	Offer *api.Offer
	Pods  []*corev1.Pod
}

// Unplaced is a pod for which nothing can be bought.
type Unplaced struct {
	Pod    *corev1.Pod
	Reason string
}

// HourlyCost is the price of the new machines.
func (p *Plan) HourlyCost() (sum api.Money) {
	for _, m := range p.Machines {
		sum += m.Offer.HourlyCost
	}
	return sum
}
