package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"drover.dev/drover/bench/internal/inputs"
)

// rounding is half the last digit of the recorded costs.
const rounding = 0.00005

// baseline plans each row of baseline.csv, and compares the cost with the recorded ones.
func (b *bench) baseline() error {
	rows, err := inputs.ReadTable(filepath.Join(b.data, "workloads", "baseline.csv"))
	if err != nil {
		return err
	}
	b.row("WORKLOAD\tPOOL\tMACHINES\tCOST\tOVER BOUND\tOVER COLGEN\tKARPENTER OVER US\tCPU MS\tMISSED")
	pools := map[string]inputs.Pool{}
	var smallRatios, smallRows float64
	for _, r := range rows {
		name := r["workload"] + "/" + r["pool"]
		if !b.only.MatchString(name) {
			continue
		}
		w, err := inputs.ReadWorkload(filepath.Join(b.data, "workloads", r["workload"]+".csv"))
		if pools[r["pool"]] == nil && err == nil {
			pools[r["pool"]], err = inputs.ReadPool(b.data, r["pool"])
		}
		if err != nil {
			return err
		}
		ours, err := drover(w.Pods(), pools[r["pool"]], 1)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		cost, bound, colgen := ours.HourlyCost, r.Number("lower_bound_hourly"), r.Number("colgen_hourly")
		theirs := cmp.Or(r.Number("karpenter_consolidated_hourly"), r.Number("karpenter_hourly"))
		missed := b.target(ours.Unplaced == 0, "every pod") + b.target(cost <= theirs+rounding, "Karpenter's cost")
		switch {
		case r.Number("pods") <= 100:
			smallRatios, smallRows = smallRatios+cost/colgen, smallRows+1
		case strings.HasPrefix(r["pool"], "aws-all"):
			missed += b.target(cost <= colgen*1.002, "0.2% over colgen")
		default:
			missed += b.near(cost, bound, r["workload"])
		}
		b.row("%s\t%s\t%d\t%.4f\t%s\t%s\t%s\t%.1f\t%s", r["workload"], r["pool"], ours.Machines, cost,
			over(cost, bound), over(cost, colgen), over(theirs, cost), ours.CPUSeconds*1000, missed)
	}
	if smallRows > 0 {
		b.row("\nUp to 100 pods, on average %s over colgen. %s", over(smallRatios, smallRows), b.target(smallRatios <= smallRows, "no dearer"))
	}
	return nil
}
