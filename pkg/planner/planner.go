// Package planner chooses the cheapest machines that hold a set of pods, under kube-scheduler's rules.
//
// It reads no clock and calls no cloud, and its effort is bounded by counted work, so equal inputs give equal plans.
// Buying is the caller's job.
package planner

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"drover.dev/drover/pkg/api"
)

// Input is a cluster as the planner sees it. The planner changes nothing in it.
type Input struct {
	// Pods need a place. Their spec.nodeName is ignored, so running pods can be planned anew once they are taken out
	// of Nodes. A pod may be listed more than once, and then stands for that many replicas.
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
	// Namespaces give their labels to the namespace selectors of pod affinity.
	Namespaces []*corev1.Namespace
	Storage    Storage
	// Images is asked about pods that name no architecture. Without it, every image is unknown.
	Images func(*corev1.Pod) Images
}

// Node is a node with the pods that it has or is promised.
type Node struct {
	*corev1.Node
	Pods []*corev1.Pod
	// Promised pods are pending, and an earlier plan put them here. They keep their place if they still fit, and are
	// planned like any other if not. Either way they are in the Plan once, whether or not Input.Pods lists them too.
	Promised []*corev1.Pod
	// Closed nodes take no more pods. Their pods still count for spread and affinity.
	Closed bool
	// Offer is set while the node boots: what the node does not report yet, such as its GPUs and its storage drivers'
	// topology and limits, is then expected of it.
	Offer *api.Offer
}

// Pool is what one Fleet may buy.
type Pool struct {
	Fleet api.FleetName
	// Offers are priced in one currency across all pools. Spot and on-demand offers compete on price, and a pod
	// chooses between them by the capacity-type label.
	Offers []api.Offer
	api.Marks
	Limits api.Limits
	Used   api.Usage
	// Learned is the allocatable that real nodes of a type registered with. Each resource in it replaces the estimate.
	Learned map[api.InstanceType]corev1.ResourceList
}

// Images says where all the images of a pod can run.
type Images struct {
	Archs []api.Arch
	// Unknown says why the images could not be inspected. They are then taken to be amd64.
	Unknown string
}

// Storage is what the planner needs to follow a pod's volumes.
type Storage struct {
	Claims   []*corev1.PersistentVolumeClaim
	Volumes  []*corev1.PersistentVolume
	Classes  []*storagev1.StorageClass
	CSINodes []*storagev1.CSINode
	// Drivers adds to the block storage drivers of AWS, GCP and Hetzner, which are built in, or replaces one by name.
	Drivers []Driver
}

// Driver is a CSI driver whose volumes attach to one cloud's machines only, and count towards Offer.MaxVolumes.
type Driver struct {
	Name     string
	Provider api.Provider
	// Topology maps each label that the driver puts on a node to the standard label that has the same value.
	Topology map[string]string
}

// Plan gives every pod of the Input a place or a reason.
type Plan struct {
	Machines []Machine
	// Placed holds the pods that fit on a node of the Input, by the node's name.
	Placed   map[api.MachineName][]*corev1.Pod
	Unplaced []Unplaced
	// Notes say what was assumed or given up for a pod: an architecture, a preference.
	Notes map[*corev1.Pod]string
}

// Machine is one machine to buy.
type Machine struct {
	Fleet api.FleetName
	// Offer points into the Input.
	Offer *api.Offer
	Pods  []*corev1.Pod
}

// Unplaced is a pod for which nothing can be bought.
type Unplaced struct {
	Pod *corev1.Pod
	// Reason is a whole explanation, Removed included.
	Reason string
	// Removed counts each offer under the first constraint that ruled it out. It is empty for a pod that buys nothing
	// whatever is on offer, such as a gated one.
	Removed []Removed
}

// Removed says how many offers one constraint ruled out.
type Removed struct {
	Constraint string
	Offers     int
}

// HourlyCost is the price of the new machines.
func (p *Plan) HourlyCost() (sum api.Money) {
	for _, m := range p.Machines {
		sum += m.Offer.HourlyCost
	}
	return sum
}
