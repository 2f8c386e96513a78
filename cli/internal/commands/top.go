package commands

import (
	"context"
	"fmt"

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
	whole := func(value float32, unit string) string { return fmt.Sprintf("%.0f%s", value, unit) }
	headed := false
	for _, r := range readings {
		if r.Unavailable != "" {
			continue
		}
		head := []string{"CPU", "MEMORY", "IN", "OUT", "CPU RESERVED", "MEMORY RESERVED"}
		cells := []string{
			whole(r.CPU, "m"), whole(r.Memory/(1<<20), "Mi"), whole(r.NetworkIn/1000, "kB/s"), whole(r.NetworkOut/1000, "kB/s"),
			whole(r.CPUReserved, "%"), whole(r.MemoryReserved, "%"),
		}
		if r.Pod != "" {
			head, cells = append([]string{"POD"}, append(head, "MACHINE")...), append([]string{string(r.Pod)}, append(cells, string(r.Machine))...)
		} else {
			head = append([]string{"MACHINE"}, append(head, "DISK", "PODS", "CONTAINERS", "GPU")...)
			cells = append([]string{string(r.Machine)}, append(cells, whole(r.Disk, "%"), whole(r.Pods, ""), whole(r.Containers, ""), "")...)
			if r.GPUMemory > 0 {
				cells[len(cells)-1] = whole(r.GPU, "% ") + whole(r.GPUMemory/(1<<20), "Mi")
			}
		}
		if !headed {
			headed = true
			p.Row(head...)
		}
		p.Row(cells...)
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
