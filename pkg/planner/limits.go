package planner

import (
	"fmt"
	"math"

	"drover.dev/drover/pkg/api"
)

// allPools stands for the cluster where a pool's index is expected.
const allPools = -1

// limitHit names a limit of a Fleet, or of the cluster.
type limitHit struct {
	limit string
	fleet api.FleetName
	own   bool
}

func (h limitHit) String() string {
	switch {
	case h.own && h.fleet != "":
		return fmt.Sprintf("over %s of Fleet %s", h.limit, h.fleet)
	case h.limit != "":
		return "over the cluster's " + h.limit
	}
	return ""
}

// overLimit returns the limit that one more machine would exceed, if any.
func (s *solver) overLimit(c *choice) limitHit {
	pool := &s.in.Pools[c.site.pool]
	if limit := pool.Limits.Exceeded(pool.Used.With(c.offer)); limit != "" {
		return limitHit{limit, pool.Fleet, true}
	}
	return limitHit{limit: s.in.Limits.Exceeded(s.in.Used.With(c.offer))}
}

func (s *solver) sizeLimited(pool int) bool {
	own := s.in.Pools[pool].Limits
	return own.CPU != nil || own.GPUs != nil || s.in.Limits.CPU != nil || s.in.Limits.GPUs != nil
}

// allowance is what is left of one limit.
type allowance struct {
	pool  int
	spare float64
	// of picks what the limit caps.
	of func(api.Usage) float64
}

func machinesOf(u api.Usage) float64 { return float64(u.Machines) }

// allowances lists the limits that buying up to most machines could reach.
func (s *solver) allowances(most int) (list []allowance) {
	for pool := allPools; pool < len(s.in.Pools); pool++ {
		limits, used := s.in.Limits, s.in.Used
		if pool != allPools {
			limits, used = s.in.Pools[pool].Limits, s.in.Pools[pool].Used
		}
		add := func(limit float64, of func(api.Usage) float64) {
			list = append(list, allowance{pool, limit - of(used), of})
		}
		if left := machinesLeft(limits, used); left < most {
			add(float64(*limits.Machines), machinesOf)
		}
		if limits.CPU != nil {
			add(float64(*limits.CPU), func(u api.Usage) float64 { return float64(u.CPU) })
		}
		if limits.GPUs != nil {
			add(float64(*limits.GPUs), func(u api.Usage) float64 { return float64(u.GPUs) })
		}
		if limits.HourlyCost != nil {
			add(float64(*limits.HourlyCost), func(u api.Usage) float64 { return float64(u.HourlyCost) })
		}
	}
	return list
}

func (a allowance) use(c *choice) float64 {
	if a.pool != allPools && a.pool != c.site.pool {
		return 0
	}
	return a.of(api.Usage{}.With(c.offer))
}

func machinesLeft(limits api.Limits, used api.Usage) int {
	if limits.Machines == nil || *limits.Machines == api.Unlimited {
		return math.MaxInt32
	}
	return max(*limits.Machines-used.Machines, 0)
}

// machinesLeft is how many machines all pools together may still buy.
func (s *solver) machinesLeft() (sum int) {
	for _, pool := range s.in.Pools {
		sum += machinesLeft(pool.Limits, pool.Used)
	}
	return min(sum, machinesLeft(s.in.Limits, s.in.Used))
}

// charge counts a machine against the limits, or with -1 takes it off again.
func (s *solver) charge(c *choice, times int) {
	for _, used := range []*api.Usage{&s.in.Used, &s.in.Pools[c.site.pool].Used} {
		used.Machines += times
		used.CPU += times * c.offer.CPU
		used.GPUs += times * c.offer.GPUs
		used.HourlyCost += api.Money(times) * c.price
	}
}
