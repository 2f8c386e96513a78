package api

// DefaultMachineLimit keeps a mistyped replica count from running up a bill.
const DefaultMachineLimit = 10

// Unlimited lifts the limit on machines.
const Unlimited = -1

// Limits caps what a Fleet, or all of them together, may hold. Machines count from the intent to buy until the cloud
// confirms that they are gone. An absent limit does not apply.
type Limits struct {
	Machines   *int   `json:"machines,omitempty" doc:"A Fleet's default is 10; -1 lifts the limit."`
	CPU        *int   `json:"cpu,omitempty" doc:"vCPUs."`
	GPUs       *int   `json:"gpus,omitempty"`
	HourlyCost *Money `json:"hourlyCost,omitempty" doc:"In the currency of the Settings."`
}

// Usage is what counts against Limits.
type Usage struct {
	Machines   int   `json:"machines"`
	CPU        int   `json:"cpu"`
	GPUs       int   `json:"gpus"`
	HourlyCost Money `json:"hourlyCost"`
}

// With returns the usage after buying one more machine.
func (u Usage) With(o *Offer) Usage {
	return Usage{u.Machines + 1, u.CPU + o.CPU, u.GPUs + o.GPUs, u.HourlyCost + o.HourlyCost}
}

// Exceeded returns the name of a limit that the usage is over, or "".
func (l Limits) Exceeded(u Usage) string {
	switch {
	case l.Machines != nil && *l.Machines != Unlimited && u.Machines > *l.Machines:
		return "limits.machines"
	case l.CPU != nil && u.CPU > *l.CPU:
		return "limits.cpu"
	case l.GPUs != nil && u.GPUs > *l.GPUs:
		return "limits.gpus"
	case l.HourlyCost != nil && u.HourlyCost > *l.HourlyCost:
		return "limits.hourlyCost"
	}
	return ""
}

func (l Limits) validate(field string, p *Problems) {
	if l.Machines != nil && *l.Machines < Unlimited {
		p.Add(field+".machines", "%d is negative: use 0 or more, or -1 for no limit", *l.Machines)
	}
	checkNotNegative(p, field+".cpu", l.CPU)
	checkNotNegative(p, field+".gpus", l.GPUs)
	checkNotNegative(p, field+".hourlyCost", l.HourlyCost)
}

func checkNotNegative[T int | Money](p *Problems, field string, limit *T) {
	if limit != nil && *limit < 0 {
		p.Add(field, "%v is negative: use 0 or more, or leave it out for no limit", *limit)
	}
}
