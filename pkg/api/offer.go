package api

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// OfferKey names one thing that a cloud sells: a type, in a place, on certain terms.
type OfferKey struct {
	Provider     Provider     `json:"provider"`
	Region       Region       `json:"region"`
	Zone         Zone         `json:"zone"`
	InstanceType InstanceType `json:"instanceType"`
	CapacityType CapacityType `json:"capacityType"`
}

// Offer is a server that can be bought. Sizes are nominal, before the hypervisor's and the kubelet's share.
type Offer struct {
	OfferKey
	Family     string   `json:"family,omitempty"`
	Arch       Arch     `json:"arch"`
	CPU        int      `json:"cpu"`
	Memory     MiB      `json:"memoryMiB"`
	DiskGiB    int      `json:"diskGiB,omitempty" doc:"Size of the boot disk."`
	GPUs       int      `json:"gpus,omitempty"`
	GPUModel   string   `json:"gpuModel,omitempty"`
	GPUMemory  MiB      `json:"gpuMemoryMiB,omitempty" doc:"Of one GPU."`
	MaxVolumes int      `json:"maxVolumes,omitempty" doc:"How many cloud volumes can be attached; 0 when not known."`
	Burstable  bool     `json:"burstable,omitempty"`
	BareMetal  bool     `json:"bareMetal,omitempty"`
	SoldOut    bool     `json:"soldOut,omitempty"`
	HourlyCost Money    `json:"hourlyCost" doc:"Machine, boot disk and public address."`
	Currency   Currency `json:"currency"`
	BilledPer  Duration `json:"billedPer,omitempty" doc:"Each started period of this length is paid whole."`
}

// Labels returns the labels of a node made from the offer.
func (o *Offer) Labels() labels.Set {
	set := labels.Set{
		corev1.LabelArchStable:         string(o.Arch),
		corev1.LabelOSStable:           "linux",
		corev1.LabelTopologyRegion:     string(o.Region),
		corev1.LabelTopologyZone:       string(o.Zone),
		corev1.LabelInstanceTypeStable: string(o.InstanceType),
		LabelCapacityType:              string(o.CapacityType),
		LabelProvider:                  string(o.Provider),
		LabelRegion:                    string(o.Region),
		LabelZone:                      string(o.Zone),
		LabelFamily:                    o.Family,
	}
	if o.GPUs > 0 {
		set[LabelAcceleratorName] = o.GPUModel
		set[LabelAcceleratorCount] = strconv.Itoa(o.GPUs)
		if o.GPUMemory > 0 {
			set[LabelAcceleratorMemory] = strconv.FormatInt(int64(o.GPUMemory), 10)
		}
	}
	return set
}
