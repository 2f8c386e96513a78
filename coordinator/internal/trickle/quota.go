package trickle

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-helpers/resource"
)

// allowance holds what each quota of each namespace has left. A quota's scopes are passed over, which can only make
// fewer pods expected.
type allowance map[string][]map[corev1.ResourceName]float64

func allowanceOf(quotas []*corev1.ResourceQuota) allowance {
	a := allowance{}
	for _, quota := range quotas {
		left := map[corev1.ResourceName]float64{}
		for name, hard := range quota.Spec.Hard {
			used := quota.Status.Used[name]
			left[name] = thousandths(hard) - thousandths(used)
		}
		a[quota.Namespace] = append(a[quota.Namespace], left)
	}
	return a
}

// thousandths is exact for CPUs, and does not overflow for bytes.
func thousandths(q apiresource.Quantity) float64 { return math.Round(q.AsApproximateFloat64() * 1000) }

// take returns how many of so many pods the quotas let in, and charges them.
func (a allowance) take(pod *corev1.Pod, wanted int) int {
	quotas := a[pod.Namespace]
	if len(quotas) == 0 {
		return wanted
	}
	charges := map[corev1.ResourceName]float64{corev1.ResourcePods: 1000, "count/pods": 1000}
	for name, amount := range resource.PodRequests(pod, resource.PodResourcesOptions{}) {
		charges[name], charges["requests."+name] = thousandths(amount), thousandths(amount)
	}
	for name, amount := range resource.PodLimits(pod, resource.PodResourcesOptions{}) {
		charges["limits."+name] = thousandths(amount)
	}
	allowed := float64(wanted)
	for _, quota := range quotas {
		for name, left := range quota {
			if charges[name] > 0 {
				allowed = min(allowed, math.Floor(max(left, 0)/charges[name]))
			}
		}
	}
	for _, quota := range quotas {
		for name := range quota {
			quota[name] -= allowed * charges[name]
		}
	}
	return int(allowed)
}
