package inputs

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
)

// Shape is millicores, MiB, pods and GPUs.
type Shape [4]float64

// Within reports whether s fits in room.
func (s Shape) Within(room Shape) bool {
	return s[0] <= room[0] && s[1] <= room[1] && s[2] <= room[2] && s[3] <= room[3]
}

// RoomOf returns what a machine offers to pods.
func RoomOf(o *api.Offer) Shape { return ShapeOf(Scheduling.Allocatable(o)) }

// ShapeOf converts a list of resources.
func ShapeOf(list corev1.ResourceList) Shape {
	gpus := list[api.ResourceGPU]
	return Shape{float64(list.Cpu().MilliValue()), float64(list.Memory().Value() >> 20), float64(list.Pods().Value()), float64(gpus.Value())}
}

// LowerBound returns a price that no plan can beat. It shares no code with the planner.
//
// Split each type's price over its four resources in any way, and charge each pod for what it takes of the type on
// which that is cheapest. No machine collects more than its price, so the sum is a bound, whatever the split. Gradient
// ascent looks for the best split, at which the bound is that of the linear programme.
func LowerBound(w Workload, p Pool) (best float64) {
	counts := map[Shape]float64{}
	for _, s := range w {
		counts[Shape{float64(s.MilliCPU), float64(s.MemoryMiB), 1, float64(s.GPUs)}] += float64(s.Replicas)
	}
	shapes := slices.SortedFunc(maps.Keys(counts), func(a, b Shape) int { return slices.Compare(a[:], b[:]) })
	types := undominated(p)
	charges := make([]float64, len(types))
	const steps = 1500
	for step := range steps {
		cooling := math.Pow(0.003, float64(step)/steps)
		var sum float64
		for t := range types {
			types[t].reprice()
		}
		for _, s := range shapes {
			for t := range types {
				charges[t] = types[t].charge(s)
			}
			least := slices.Min(charges)
			sum += least * counts[s]
			// The types that charge nearly the least share the pod, which smooths the gradient.
			var total float64
			for t, charge := range charges {
				if charges[t] = 0; charge < least*(1+cooling) {
					charges[t] = math.Exp((1 - charge/least) / (0.03 * cooling))
					total += charges[t]
				}
			}
			for t, weight := range charges {
				for r := range s {
					types[t].demand[r] += weight / total * counts[s] * s[r]
				}
			}
		}
		best = max(best, sum)
		for t := range types {
			types[t].climb(0.3 * math.Sqrt(cooling))
		}
	}
	return best
}

// split is a type's price, spread over its resources.
type split struct {
	price                    float64
	room, part, rate, demand Shape
}

func undominated(p Pool) (types []split) {
	for _, o := range slices.SortedFunc(slices.Values(p), func(a, b api.Offer) int { return cmp.Compare(a.HourlyCost, b.HourlyCost) }) {
		room := RoomOf(&o)
		if room[1] > 0 && !slices.ContainsFunc(types, func(t split) bool { return room.Within(t.room) }) {
			types = append(types, split{price: o.HourlyCost.Float(), room: room, part: Shape{1, 1, 0.1, min(room[3], 1)}})
		}
	}
	return types
}

func (t *split) reprice() {
	total := t.part[0] + t.part[1] + t.part[2] + t.part[3]
	for r := range t.part {
		t.part[r] /= total
		t.rate[r], t.demand[r] = t.price*t.part[r]/max(t.room[r], 1), 0
	}
}

func (t *split) charge(s Shape) float64 {
	if !s.Within(t.room) {
		return math.Inf(1)
	}
	return s[0]*t.rate[0] + s[1]*t.rate[1] + s[2]*t.rate[2] + s[3]*t.rate[3]
}

// climb moves the price towards the resources of which the type's pods want the most.
func (t *split) climb(pace float64) {
	var use Shape
	for r := range use {
		use[r] = t.demand[r] / max(t.room[r], 1)
	}
	most := slices.Max(use[:])
	for r := range use {
		if most > 0 && t.room[r] > 0 {
			t.part[r] = max(t.part[r]*math.Exp(pace*(use[r]/most-1)), 1e-5)
		}
	}
}
