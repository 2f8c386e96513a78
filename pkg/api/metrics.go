package api

import "time"

// Figures are what a machine or a pod used, as the mean over one step of a chart.
type Figures struct {
	At             time.Time `json:"at"`
	CPU            float32   `json:"cpuMillicores"`
	Memory         float32   `json:"memoryBytes" doc:"The working set."`
	NetworkIn      float32   `json:"networkInBytesPerSecond"`
	NetworkOut     float32   `json:"networkOutBytesPerSecond"`
	CPUReserved    float32   `json:"cpuReservedPercent" doc:"Requests, as a share of what the node offers."`
	MemoryReserved float32   `json:"memoryReservedPercent"`
	Disk           float32   `json:"diskUsedPercent,omitempty"`
	Pods           float32   `json:"pods,omitempty"`
	Containers     float32   `json:"containers,omitempty"`
	GPU            float32   `json:"gpuBusyPercent,omitempty" doc:"The mean over all GPUs."`
	GPUMemory      float32   `json:"gpuMemoryBytes,omitempty"`
}

// PodName is a pod's namespace and name, such as "default/web-1".
type PodName string

// LongestHistory is how far back an agent remembers.
const LongestHistory = 7 * 24 * time.Hour

// History is the chart data of a machine or of one of its pods.
type History struct {
	Step   Duration  `json:"step"`
	Points []Figures `json:"points"`
	Pods   []PodName `json:"pods" doc:"The pods that the agent has a history of."`
	// Unavailable is not an error: a machine that is booting or suspended has no figures, and that is normal.
	Unavailable string `json:"unavailable,omitempty" doc:"Why there are no figures."`
}

// Reading is the latest figures of a machine, or of a pod on it.
type Reading struct {
	Machine MachineName `json:"machine"`
	Pod     PodName     `json:"pod,omitempty"`
	Figures
	Unavailable string `json:"unavailable,omitempty" doc:"Why there are no figures."`
}

// MetricsPort is where each agent serves Prometheus metrics, on its overlay address.
const MetricsPort = 59100
