package planner

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"

	"drover.dev/drover/pkg/api"
)

// plenty stands for an amount that nothing uses up. Sums of such amounts are still exact.
const plenty = 1 << 50

// vector has a whole number for each of a plan's dimensions: millicores, bytes or pieces. Floating point does not
// overflow on an absurd request, and is exact for every real one.
type vector []float64

// dimensions are the resources that the pods to place ask for. The first are always these three.
type dimensions []corev1.ResourceName

const (
	dimCPU = iota
	dimMemory
	dimPods
)

// request is what a pod asks for, before the dimensions are known.
type request struct {
	cpu, memory float64
	other       []amount
}

type amount struct {
	name  corev1.ResourceName
	value float64
}

func measure(name corev1.ResourceName, q resource.Quantity) float64 {
	value := q.AsApproximateFloat64()
	if name == corev1.ResourceCPU {
		value *= 1000
	}
	// Round up as the scheduler does, but not for the error of the conversion.
	return math.Ceil(value * (1 - 1e-15))
}

func requestOf(pod *corev1.Pod) (r request) {
	spec := &pod.Spec
	if len(spec.InitContainers) > 0 || spec.Resources != nil || spec.Overhead != nil || resizing(pod) {
		r.addList(helpers.PodRequests(pod, helpers.PodResourcesOptions{UseStatusResources: true}))
	} else {
		// The same sum as the library's, without its maps.
		for i := range spec.Containers {
			r.addList(spec.Containers[i].Resources.Requests)
		}
	}
	return r
}

// Requests returns what the scheduler counts a pod with, as far as machines are priced by it.
func Requests(pod *corev1.Pod) api.Amounts {
	r := requestOf(pod)
	amounts := api.Amounts{CPU: int64(min(r.cpu, plenty)), Memory: int64(min(r.memory, plenty))}
	for _, a := range r.other {
		if a.name == api.ResourceGPU {
			amounts.GPUs += int64(min(a.value, plenty))
		}
	}
	return amounts
}

func resizing(pod *corev1.Pod) bool {
	for i := range pod.Status.Conditions {
		if t := pod.Status.Conditions[i].Type; t == corev1.PodResizePending || t == corev1.PodResizeInProgress {
			return true
		}
	}
	return false
}

func (r *request) addList(list corev1.ResourceList) {
	for name, quantity := range list {
		r.add(name, measure(name, quantity))
	}
}

func (r *request) add(name corev1.ResourceName, value float64) {
	switch {
	case value <= 0:
	case name == corev1.ResourceCPU:
		r.cpu += value
	case name == corev1.ResourceMemory:
		r.memory += value
	default:
		at, found := slices.BinarySearchFunc(r.other, name, func(a amount, name corev1.ResourceName) int { return cmp.Compare(a.name, name) })
		if !found {
			r.other = slices.Insert(r.other, at, amount{name: name})
		}
		r.other[at].value += value
	}
}

func (d dimensions) with(r request) dimensions {
	for _, a := range r.other {
		if !slices.Contains(d, a.name) {
			d = append(d, a.name)
		}
	}
	return d
}

// charge adds one pod's request to v, times a factor.
func (d dimensions) charge(v vector, r request, factor float64) vector {
	v[dimCPU] += r.cpu * factor
	v[dimMemory] += r.memory * factor
	v[dimPods] += factor
	for _, a := range r.other {
		if i := slices.Index(d, a.name); i >= 0 {
			v[i] += a.value * factor
		}
	}
	return v
}

func (d dimensions) zero() vector { return make(vector, len(d)) }

// overlay returns v with the amounts that the list has.
func (d dimensions) overlay(v vector, list corev1.ResourceList) vector {
	for i, name := range d {
		if quantity, ok := list[name]; ok {
			v[i] = measure(name, quantity)
		}
	}
	return v
}

// lacks returns a dimension in which v is less than need, or -1.
func (v vector) lacks(need vector) int {
	for i, value := range need {
		if value > v[i] && value > 0 {
			return i
		}
	}
	return -1
}

func (v vector) holds(need vector) bool { return v.lacks(need) < 0 }

func (v vector) add(other vector, factor float64) vector {
	for i, value := range other {
		v[i] += value * factor
	}
	return v
}
