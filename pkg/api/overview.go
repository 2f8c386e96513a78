package api

import "time"

// Overview is the cluster at a glance, beyond its Status.
type Overview struct {
	Allocatable Amounts     `json:"allocatable" doc:"Of the Ready workers."`
	Requested   Amounts     `json:"requested"`
	Costs       []CostPoint `json:"costs" doc:"Oldest first. Each holds until the next."`
	Decisions   []Decision  `json:"decisions" doc:"Newest first."`
}

// Amounts are resources that a node offers or that pods ask for.
type Amounts struct {
	CPU    int64 `json:"cpuMillicores"`
	Memory int64 `json:"memoryBytes"`
	GPUs   int64 `json:"gpus"`
}

// Plus returns the sum.
func (a Amounts) Plus(b Amounts) Amounts {
	return Amounts{a.CPU + b.CPU, a.Memory + b.Memory, a.GPUs + b.GPUs}
}

// CostPoint is what the running machines cost an hour from one moment on.
type CostPoint struct {
	At         time.Time           `json:"at"`
	ByFleet    map[FleetName]Money `json:"byFleet"`
	ByProvider map[Provider]Money  `json:"byProvider"`
}

// Decision is a purchase or a removal, and why.
type Decision struct {
	At           time.Time    `json:"at"`
	Machine      MachineName  `json:"machine"`
	InstanceType InstanceType `json:"instanceType"`
	Bought       bool         `json:"bought"`
	Reason       string       `json:"reason"`
}

// Node is what Kubernetes says of a machine.
type Node struct {
	KubeletVersion string            `json:"kubeletVersion"`
	Allocatable    map[string]string `json:"allocatable"`
	Annotations    map[string]string `json:"annotations"`
	Marks
	Conditions []NodeCondition `json:"conditions"`
	Pods       []NodePod       `json:"pods"`
	Events     []NodeEvent     `json:"events" doc:"Newest first."`
}

// NodeCondition is one aspect of a node's health.
type NodeCondition struct {
	Type    string    `json:"type"`
	Status  string    `json:"status"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

// NodePod is a pod on a node.
type NodePod struct {
	UID      string  `json:"uid"`
	Name     PodName `json:"name"`
	Phase    string  `json:"phase"`
	Requests Amounts `json:"requests"`
}

// NodeEvent is a Kubernetes Event about a node.
type NodeEvent struct {
	At      time.Time `json:"at"`
	Warning bool      `json:"warning"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}
