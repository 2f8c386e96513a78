package commands

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func topCommand() *cobra.Command {
	return viewing(&cobra.Command{
		Use: "top [machines|pods]", Short: "Show what machines or pods use right now",
		Args: cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs), ValidArgs: []string{"machines", "pods"},
	}, func(ctx context.Context, c *call) ([]api.Reading, error) {
		return c.Top(ctx, len(c.args) == 1 && c.args[0] == "pods")
	}, topPage)
}

func topPage(p *show.Page, readings []api.Reading) {
	first := slices.IndexFunc(readings, func(r api.Reading) bool { return r.Unavailable == "" })
	switch used := []string{"CPU", "MEMORY", "IN", "OUT", "CPU RESERVED", "MEMORY RESERVED"}; {
	case first < 0:
	case readings[first].Pod != "":
		p.Row(slices.Concat([]string{"POD"}, used, []string{"MACHINE"})...)
	default:
		p.Row(slices.Concat([]string{"MACHINE"}, used, []string{"DISK", "PODS", "CONTAINERS", "GPU"})...)
	}
	for _, r := range readings {
		if r.Unavailable == "" {
			topRow(p, r)
		}
	}
	for _, r := range readings {
		if r.Unavailable != "" {
			p.Line("No figures for %s: %s.", r.Machine, r.Unavailable)
		}
	}
	if len(readings) == 0 {
		p.Line("Nothing is running.")
	}
}

func topRow(p *show.Page, r api.Reading) {
	whole := func(value float32, unit string) string {
		return strconv.Itoa(int(math.RoundToEven(float64(value)))) + unit
	}
	cells := []string{
		cmp.Or(string(r.Pod), string(r.Machine)), whole(r.CPU, "m"), whole(r.Memory/(1<<20), "Mi"),
		whole(r.NetworkIn/1000, "kB/s"), whole(r.NetworkOut/1000, "kB/s"), whole(r.CPUReserved, "%"), whole(r.MemoryReserved, "%"),
	}
	if r.Pod != "" {
		p.Row(append(cells, string(r.Machine))...)
		return
	}
	gpu := ""
	if r.GPUMemory > 0 {
		gpu = whole(r.GPU, "% ") + whole(r.GPUMemory/(1<<20), "Mi")
	}
	p.Row(append(cells, whole(r.Disk, "%"), whole(r.Pods, ""), whole(r.Containers, ""), gpu)...)
}
