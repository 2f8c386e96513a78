package pool

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Members returns the machines that count towards a Fleet's size. A suspended one does, so that suspending saves money.
// Of a machine and its replacement, one does.
func Members(s *store.State, fleet api.FleetName) []*api.Machine {
	return slices.DeleteFunc(records.Machines.All(s), func(m *api.Machine) bool { return m.Fleet != fleet || !member(m) })
}

func member(m *api.Machine) bool {
	return m.Counted() || m.Phase == api.Suspended || m.Phase == api.Suspending || m.Phase == api.Draining && m.Removal.Then == api.ThenSuspend
}

// FirstToGo orders machines that are otherwise alike: supplements first, and then the dearest.
func FirstToGo(a, b *api.Machine) int {
	rank := map[bool]int{true: 0, false: 1}
	return cmp.Or(cmp.Compare(rank[a.Supplement], rank[b.Supplement]), cmp.Compare(b.HourlyCost, a.HourlyCost))
}

// UsualArch returns the architecture to buy with no pods in mind: amd64, which every image has, if it is on offer.
func UsualArch(offers []api.Offer) api.Arch {
	if len(offers) == 0 || slices.ContainsFunc(offers, func(o api.Offer) bool { return o.Arch == api.AMD64 }) {
		return api.AMD64
	}
	return offers[0].Arch
}

// HeadroomPods returns made-up pods that fit only in a Fleet, and as much as its headroom.
func HeadroomPods(f *api.Fleet, offers []api.Offer) []*corev1.Pod {
	h := f.Spec.Size.Headroom
	if h == nil {
		return nil
	}
	pod := &corev1.Pod{
		Namespace: "headroom", Name: string(f.Metadata.Name),
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{api.LabelFleet: string(f.Metadata.Name), corev1.LabelArchStable: string(UsualArch(offers))},
			Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU: h.CPU, corev1.ResourceMemory: h.Memory,
			}}}},
		},
	}
	if h.GPUs > 0 {
		pod.Spec.Containers[0].Resources.Requests[api.ResourceGPU] = *resource.NewQuantity(int64(h.GPUs), resource.DecimalSI)
	}
	for _, t := range f.Spec.Template.Taints {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: t.Key, Operator: corev1.TolerationOpExists})
	}
	return slices.Repeat([]*corev1.Pod{pod}, *h.Pods)
}
