package purchase

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// Plan is planner.Solve under each Fleet's spot policy. The replaced machines do not count in the mix. Buy the machines
// in the plan's order, on which the mix depends.
func Plan(s *store.State, in planner.Input, replaced ...api.MachineName) planner.Plan {
	mixes, running := map[api.FleetName]*mix{}, records.Running(s)
	for _, pool := range in.Pools {
		if fleet := records.Fleets.Get(s, pool.Fleet); fleet != nil && fleet.Spec.Allows(api.Spot) {
			mixes[pool.Fleet] = mixOf(fleet, running, replaced)
		}
	}
	if len(mixes) == 0 {
		return planner.Solve(in)
	}
	narrowed, spotOnly, withheld := in, []string{}, []api.FleetName{}
	narrowed.Pools = slices.Clone(in.Pools)
	insisting := slices.ContainsFunc(in.Pods, insistsOnDemand)
	for i, pool := range in.Pools {
		x := mixes[pool.Fleet]
		if x == nil {
			continue
		}
		listed := x.spec.Allows(api.OnDemand)
		if !listed {
			spotOnly = append(spotOnly, string(pool.Fleet))
		}
		if !slices.Contains(x.preferences(), api.OnDemand) && (!listed || !insisting) {
			withheld = append(withheld, pool.Fleet)
			narrowed.Pools[i].Offers = slices.DeleteFunc(slices.Clone(pool.Offers), func(o api.Offer) bool { return o.CapacityType != api.Spot })
		}
	}
	plan := solveBarring(narrowed, spotOnly)
	for i, u := range plan.Unplaced {
		if insistsOnDemand(u.Pod) {
			for _, fleet := range spotOnly {
				plan.Unplaced[i].Reason += fmt.Sprintf("; it wants on-demand, which is not in spec.capacityTypes of Fleet %s", fleet)
			}
			continue
		}
		for _, fleet := range withheld {
			plan.Unplaced[i].Reason += "; " + noFallback(fleet)
		}
	}
	adjust(&plan, in, mixes)
	return plan
}

func noFallback(fleet api.FleetName) string {
	return fmt.Sprintf("Fleet %s buys no on-demand in the place of spot, as spec.spot.fallback is off", fleet)
}

// solveBarring keeps the pods that insist on on-demand out of some Fleets, whose on-demand offers are only a fallback.
func solveBarring(in planner.Input, fleets []string) planner.Plan {
	if len(fleets) == 0 {
		return planner.Solve(in)
	}
	originals := map[*corev1.Pod]*corev1.Pod{}
	in.Pods = slices.Clone(in.Pods)
	for i, pod := range in.Pods {
		if insistsOnDemand(pod) {
			barred := *pod
			barred.Spec.Affinity = kube.Requiring(pod.Spec.Affinity, corev1.NodeSelectorRequirement{Key: api.LabelFleet, Operator: corev1.NodeSelectorOpNotIn, Values: fleets})
			in.Pods[i], originals[&barred] = &barred, pod
		}
	}
	plan := planner.Solve(in)
	restore := func(pod **corev1.Pod) {
		if original := originals[*pod]; original != nil {
			if note, noted := plan.Notes[*pod]; noted {
				delete(plan.Notes, *pod)
				plan.Notes[original] = note
			}
			*pod = original
		}
	}
	for _, pods := range plan.Placed {
		for i := range pods {
			restore(&pods[i])
		}
	}
	for _, m := range plan.Machines {
		for i := range m.Pods {
			restore(&m.Pods[i])
		}
	}
	for i := range plan.Unplaced {
		restore(&plan.Unplaced[i].Pod)
	}
	return plan
}

// adjust moves the plan's machines to other offers, for the mix and to spread spot. Each keeps its pods.
func adjust(plan *planner.Plan, in planner.Input, mixes map[api.FleetName]*mix) {
	var kept []planner.Machine
	for i, m := range plan.Machines {
		if x := mixes[m.Fleet]; x != nil {
			if m.Offer = newSwap(in, m, slices.Concat(kept, plan.Machines[i+1:])).best(x); m.Offer == nil {
				for _, pod := range m.Pods {
					plan.Unplaced = append(plan.Unplaced, planner.Unplaced{Pod: pod, Reason: "no spot machine is to be had for it; " + noFallback(m.Fleet)})
				}
				continue
			}
			x.add(m.Offer)
		}
		kept = append(kept, m)
	}
	plan.Machines = kept
}
