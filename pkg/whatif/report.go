package whatif

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// Report times a way to solve the problem, and sums up its plan by workload, the dearest machines first.
func Report(in planner.Input, currency api.Currency, solve func(planner.Input) planner.Plan) api.Plan {
	start := time.Now()
	plan := solve(in)
	report := api.Plan{
		SolveSeconds: time.Since(start).Seconds(), Currency: currency, HourlyCost: plan.HourlyCost(), MonthlyCost: plan.HourlyCost() * api.HoursPerMonth,
		Machines: []api.PlannedMachine{}, Existing: []api.ExistingNode{},
	}
	names, notes, unplaced := map[*corev1.Pod]string{}, reasons{}, reasons{}
	nameOf := func(pod *corev1.Pod) string {
		if names[pod] == "" {
			names[pod] = planner.Workload(pod)
		}
		return names[pod]
	}
	count := func(pods []*corev1.Pod) map[string]int {
		counts := map[string]int{}
		for _, pod := range pods {
			if counts[nameOf(pod)]++; plan.Notes[pod] != "" {
				notes[api.Waiting{Workload: nameOf(pod), Reason: plan.Notes[pod]}]++
			}
		}
		return counts
	}
	for _, m := range plan.Machines {
		o := m.Offer
		report.Machines = append(report.Machines, api.PlannedMachine{
			OfferKey: o.OfferKey, Fleet: m.Fleet, Arch: o.Arch, CPU: o.CPU, Memory: o.Memory, GPUs: o.GPUs, HourlyCost: o.HourlyCost, Pods: count(m.Pods),
		})
	}
	slices.SortStableFunc(report.Machines, func(a, b api.PlannedMachine) int {
		return cmp.Or(cmp.Compare(b.HourlyCost, a.HourlyCost), cmp.Compare(a.InstanceType, b.InstanceType), cmp.Compare(a.Zone, b.Zone))
	})
	for _, name := range slices.Sorted(maps.Keys(plan.Placed)) {
		report.Existing = append(report.Existing, api.ExistingNode{Name: name, Pods: count(plan.Placed[name])})
	}
	for _, u := range plan.Unplaced {
		unplaced[api.Waiting{Workload: nameOf(u.Pod), Reason: u.Reason}]++
	}
	report.Notes, report.Unplaced = notes.list(), unplaced.list()
	return report
}

// reasons counts pods by workload and reason.
type reasons map[api.Waiting]int

func (r reasons) list() []api.Waiting {
	list := []api.Waiting{}
	for waiting, count := range r {
		waiting.Count = count
		list = append(list, waiting)
	}
	slices.SortFunc(list, func(a, b api.Waiting) int {
		return cmp.Or(cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.Reason, b.Reason))
	})
	return list
}
