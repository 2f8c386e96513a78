package api

import (
	"cmp"
	"slices"
)

// SpotPolicy says how a Fleet that allows spot lives with it. A change affects later launches only.
type SpotPolicy struct {
	Compensation       *bool `json:"compensation,omitempty" doc:"Launch a replacement on the notice, not after the reclaim. Default true."`
	Fallback           *bool `json:"fallback,omitempty" doc:"Buy on-demand when no spot is to be had. Default true."`
	ReplaceSupplements bool  `json:"replaceSupplements,omitempty" doc:"Swap machines bought as a fallback for spot once it returns."`
	OnDemandBase       int   `json:"onDemandBase,omitempty" doc:"So many machines are on-demand before any is spot."`
	OnDemandPercent    int   `json:"onDemandPercent,omitempty" doc:"At least this share of the Fleet is on-demand, rounded up."`
}

// Compensates reports whether a machine under notice is replaced at once.
func (p SpotPolicy) Compensates() bool { return p.Compensation == nil || *p.Compensation }

// FallsBack reports whether on-demand may stand in for spot.
func (p SpotPolicy) FallsBack() bool { return p.Fallback == nil || *p.Fallback }

// OnDemandOf returns how many of so many machines the mix wants on-demand.
func (p SpotPolicy) OnDemandOf(machines int) int {
	return max(min(p.OnDemandBase, machines), (machines*p.OnDemandPercent+99)/100)
}

// Allows reports whether the selection lists a capacity type.
func (s *Selection) Allows(t CapacityType) bool {
	return slices.Contains(s.CapacityTypes, t) || len(s.CapacityTypes) == 0 && t == OnDemand
}

// mayBuy adds to Allows the on-demand machines that the spot policy calls for.
func (s *Selection) mayBuy(t CapacityType) bool {
	return s.Allows(t) || t == OnDemand && (s.Spot.FallsBack() || s.Spot.OnDemandBase+s.Spot.OnDemandPercent > 0)
}

func (s *FleetSpec) validateSpot(p *Problems) {
	for i, t := range s.CapacityTypes {
		if t != Spot && t != OnDemand {
			p.Add(indexed("spec.capacityTypes", i), "%q is not a capacity type: use spot or on-demand", t)
		}
	}
	checkRange(p, "spec.spot.onDemandPercent", s.Spot.OnDemandPercent, 0, 100)
	if kept := max(*cmp.Or(s.Size.Count, s.Size.Min, new(0)), 0); s.Spot.OnDemandBase < 0 || s.Spot.OnDemandBase > kept {
		p.Add("spec.spot.onDemandBase", "%d is out of range: use 0 to %d, which is the Fleet's size.count or size.min", s.Spot.OnDemandBase, kept)
	}
	if s.Spot != (SpotPolicy{}) && !s.Allows(Spot) {
		p.Add("spec.spot", "has no effect while spot is not allowed: add spot to spec.capacityTypes")
	}
}
