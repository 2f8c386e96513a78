package api

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Node labels beyond Kubernetes' own. They match Karpenter's and Cloudfleet's so that manifests carry over.
const (
	LabelFleet             = "drover.dev/fleet"
	LabelCapacityType      = "karpenter.sh/capacity-type"
	LabelProvider          = "cfke.io/provider"
	LabelRegion            = "cfke.io/region"
	LabelZone              = "cfke.io/zone"
	LabelFamily            = "cfke.io/instance-family"
	LabelAcceleratorName   = "cfke.io/accelerator-name"
	LabelAcceleratorCount  = "cfke.io/accelerator-count"
	LabelAcceleratorMemory = "cfke.io/accelerator-memory"
)

// Annotations by which a pod or a node asks to be left alone.
const (
	AnnotationDoNotDisrupt = "karpenter.sh/do-not-disrupt"
	AnnotationSafeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// ResourceGPU is the resource that NVIDIA's device plugin advertises.
const ResourceGPU corev1.ResourceName = "nvidia.com/gpu"

// StartupTaint keeps other pods off a new node until the pods that it was bought for have their place.
var StartupTaint = corev1.Taint{Key: "drover.dev/starting", Effect: corev1.TaintEffectNoSchedule}

// ReservedKey reports whether a label or taint key belongs to Kubernetes or to Drover.
func ReservedKey(key string) bool {
	domain, _, found := strings.Cut(key, "/")
	if !found {
		return false
	}
	for _, reserved := range []string{"kubernetes.io", "k8s.io", "drover.dev", "cfke.io", "karpenter.sh"} {
		if domain == reserved || strings.HasSuffix(domain, "."+reserved) {
			return true
		}
	}
	return false
}
