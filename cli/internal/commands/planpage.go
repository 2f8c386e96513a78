package commands

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

// purchase is the machines of a plan that are alike.
type purchase struct {
	api.PlannedMachine
	count int
}

func planPage(p *show.Page, plan api.Plan) {
	var rows []purchase
	for _, m := range plan.Machines {
		i := slices.IndexFunc(rows, func(r purchase) bool { return r.OfferKey == m.OfferKey && r.Fleet == m.Fleet })
		if i < 0 {
			i, rows = len(rows), append(rows, purchase{PlannedMachine: m})
			rows[i].Pods = map[string]int{}
		}
		rows[i].count++
		addCounts(rows[i].Pods, m.Pods)
	}
	if len(rows) == 0 {
		p.Line("Nothing would be bought.")
	} else {
		p.Row("COUNT", "TYPE", "SIZE", "PLACE", "CAPACITY", "FLEET", "HOURLY", "MONTHLY", "PODS")
		for _, r := range rows {
			cost := r.HourlyCost * api.Money(r.count)
			p.Row(fmt.Sprint(r.count), string(r.InstanceType), sizeOf(r.Arch, r.CPU, r.Memory, r.GPUs), fmt.Sprint(r.Provider, " ", r.Zone), string(r.CapacityType),
				string(r.Fleet), show.Hourly(cost, ""), fmt.Sprintf("%.2f", (cost*api.HoursPerMonth).Float()), largest(r.Pods))
		}
		p.Line("")
		p.Line("%s: %s", show.Count(len(plan.Machines), "new machine"), show.Cost(plan.HourlyCost, plan.Currency))
	}
	if len(plan.Existing) > 0 {
		pods := map[string]int{}
		for _, node := range plan.Existing {
			addCounts(pods, node.Pods)
		}
		p.Line("On %s: %s", show.Count(len(plan.Existing), "existing node"), largest(pods))
	}
	reasonsPage(p, "Note", plan.Notes)
	reasonsPage(p, "No place", plan.Unplaced)
}

func reasonsPage(p *show.Page, title string, list []api.Waiting) {
	var reasons []string
	pods := map[string]map[string]int{}
	for _, w := range list {
		if pods[w.Reason] == nil {
			reasons, pods[w.Reason] = append(reasons, w.Reason), map[string]int{}
		}
		pods[w.Reason][w.Workload] += w.Count
	}
	for _, reason := range reasons {
		p.Line("")
		p.Line("%s for %s:", title, largest(pods[reason]))
		p.Line("  %s", reason)
	}
}

func addCounts(sum, more map[string]int) {
	for name, count := range more {
		sum[name] += count
	}
}

// largest names the workloads with the most pods, and counts the rest.
func largest(pods map[string]int) string {
	const named = 3
	names := slices.Sorted(maps.Keys(pods))
	slices.SortStableFunc(names, func(a, b string) int { return pods[b] - pods[a] })
	var words []string
	rest := 0
	for i, name := range names {
		if i < named {
			words = append(words, fmt.Sprintf("%d %s", pods[name], name))
		} else {
			rest += pods[name]
		}
	}
	if rest > 0 {
		words = append(words, fmt.Sprintf("%d more", rest))
	}
	return strings.Join(words, ", ")
}

func sizeOf(arch api.Arch, cpu int, memory api.MiB, gpus int) string {
	size := fmt.Sprintf("%d CPU %s, %.5g GiB", cpu, arch, float64(memory)/1024)
	if gpus > 0 {
		size += ", " + show.Count(gpus, "GPU")
	}
	return size
}
