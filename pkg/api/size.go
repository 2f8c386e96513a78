package api

import "k8s.io/apimachinery/pkg/api/resource"

// maxSize is the most nodes that Kubernetes supports.
const maxSize = 5000

// Size says how many machines a Fleet keeps. Left out, the Fleet follows its pods from zero up to its limits.
type Size struct {
	Count    *int      `json:"count,omitempty" doc:"A fixed number of machines. It turns autoscaling off."`
	Min      *int      `json:"min,omitempty" doc:"Autoscaling keeps at least this many machines. Default 0."`
	Max      *int      `json:"max,omitempty" doc:"Autoscaling keeps at most this many. A replacement may add more for a while, up to limits.machines."`
	Headroom *Headroom `json:"headroom,omitempty" doc:"Room that is kept free, so that new pods start at once."`
}

// Headroom is spare room, counted in pods of one size.
type Headroom struct {
	Pods   *int              `json:"pods,omitempty" doc:"How many pods of this size must fit. Default 1."`
	CPU    resource.Quantity `json:"cpu,omitzero"`
	Memory resource.Quantity `json:"memory,omitzero"`
	GPUs   int               `json:"gpus,omitempty"`
}

// Fixed reports whether autoscaling is off.
func (s *Size) Fixed() bool { return s.Count != nil }

// defaultSize gives a Fleet that states its own ceiling a limit that holds it, with room for replacements.
func (s *FleetSpec) defaultSize() {
	if s.Size.Headroom != nil {
		orDefault(&s.Size.Headroom.Pods, 1)
	}
	limit := DefaultMachineLimit
	if s.Size.Fixed() || s.Size.Max != nil {
		most := 0
		for _, size := range s.statedSizes() {
			most = max(most, min(size.machines, maxSize))
		}
		limit = max(limit, most+s.Disruption.Budget.Of(most))
	}
	orDefault(&s.Limits.Machines, limit)
}

type statedSize struct {
	field    string
	machines int
}

func (s *FleetSpec) statedSizes() (sizes []statedSize) {
	add := func(field string, machines *int) {
		if machines != nil {
			sizes = append(sizes, statedSize{field, *machines})
		}
	}
	add("spec.size.count", s.Size.Count)
	add("spec.size.min", s.Size.Min)
	add("spec.size.max", s.Size.Max)
	for i, rule := range s.Schedules {
		add(indexed("spec.schedules", i)+".count", rule.Count)
	}
	return sizes
}

func (s *FleetSpec) validateSize(p *Problems) {
	size := s.Size
	if size.Fixed() && (size.Min != nil || size.Max != nil || size.Headroom != nil) {
		p.Add("spec.size.count", "a fixed count turns autoscaling off: leave out either count, or min, max and headroom")
	}
	for _, stated := range s.statedSizes() {
		switch limit := *s.Limits.Machines; {
		case stated.machines < 0 || stated.machines > maxSize:
			checkRange(p, stated.field, stated.machines, 0, maxSize)
		case limit != Unlimited && stated.machines > limit:
			p.Add(stated.field, "%d is over the limit of %d machines: raise spec.limits.machines", stated.machines, limit)
		case size.Max != nil && !size.Fixed() && stated.machines > *size.Max:
			p.Add(stated.field, "%d is over the maximum of %d: raise spec.size.max", stated.machines, *size.Max)
		}
	}
	if h := size.Headroom; h != nil {
		checkRange(p, "spec.size.headroom.pods", *h.Pods, 1, 1000)
		if h.CPU.Sign() < 0 || h.Memory.Sign() < 0 || h.GPUs < 0 || h.CPU.Sign()+h.Memory.Sign()+h.GPUs == 0 {
			p.Add("spec.size.headroom", "give the size of a spare pod, such as cpu: 500m and memory: 1Gi, with nothing negative")
		}
	}
}
