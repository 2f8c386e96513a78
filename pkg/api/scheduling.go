package api

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Scheduling says how pods are matched with machines.
type Scheduling struct {
	Placement
	Reserved *Reserved `json:"reserved,omitempty" doc:"Replaces the share of each machine that is kept for the system."`
}

// Reserved is the share of a machine that pods cannot use.
type Reserved struct {
	CPU    resource.Quantity `json:"cpu"`
	Memory resource.Quantity `json:"memory"`
}

// MaxPods is how many pods a node holds.
const MaxPods = 110

// EvictionMemory is the free memory under which the kubelet evicts pods. It is part of the reserve.
const EvictionMemory MiB = 100

// Reserve returns what the kubelet of a machine with this much memory keeps back, eviction margin included.
func (s Scheduling) Reserve(memory MiB) Reserved {
	if s.Reserved != nil {
		return *s.Reserved
	}
	// The kubelet and containerd grow with the number of pods, which grows with the machine.
	kept := min(384+memory/32, 2048)
	return Reserved{CPU: *resource.NewMilliQuantity(100, resource.DecimalSI), Memory: *resource.NewQuantity(kept.Bytes(), resource.BinarySI)}
}

// Allocatable estimates what a node made from the offer gives to pods.
func (s Scheduling) Allocatable(o *Offer) corev1.ResourceList {
	reserve := s.Reserve(o.Memory)
	memory := o.Memory.Bytes()
	if s.Reserved == nil {
		// Firmware and the kernel take up to 6% before the kubelet sees any.
		memory -= memory * 6 / 100
	}
	list := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(o.CPU)*1000-reserve.CPU.MilliValue(), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(memory-reserve.Memory.Value(), resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(MaxPods, resource.DecimalSI),
	}
	if o.DiskGiB > 0 {
		// The kubelet keeps a tenth free, and the file system and the cloud's decimal gigabytes take another.
		list[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(int64(o.DiskGiB)<<30*80/100, resource.BinarySI)
	}
	if o.GPUs > 0 {
		list[ResourceGPU] = *resource.NewQuantity(int64(o.GPUs), resource.DecimalSI)
	}
	return list
}

// Placement says how far Drover helps the scheduler.
type Placement struct {
	Bind    *bool `json:"bind,omitempty" doc:"Bind pods to the machine that was bought for them. Default true."`
	Webhook *bool `json:"webhook,omitempty" doc:"Keep new pods off nodes that cannot run their images. Default true."`
}

// Binds reports whether Drover binds pods itself.
func (p Placement) Binds() bool { return p.Bind == nil || *p.Bind }

// Admits reports whether the admission webhook is installed.
func (p Placement) Admits() bool { return p.Webhook == nil || *p.Webhook }
