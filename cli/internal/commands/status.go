package commands

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func statusCommand() *cobra.Command {
	return viewing(&cobra.Command{Use: "status", Short: "Sum up the machines, their cost and what is waiting", Args: cobra.NoArgs},
		func(ctx context.Context, c *call) (api.Status, error) { return c.Status(ctx) }, statusPage)
}

func statusPage(p *show.Page, s api.Status) {
	phases := []string{}
	for _, phase := range slices.Sorted(maps.Keys(s.Machines)) {
		phases = append(phases, fmt.Sprintf("%d %s", s.Machines[phase], phase))
	}
	p.Field("Cluster", fmt.Sprintf("%s (Drover %s, Kubernetes %s)", s.ClusterID, s.Version, s.Kubernetes))
	p.Row("Machines:", strings.Join(phases, ", "))
	p.Field("Cost", show.Cost(s.HourlyCost, s.Currency))
	p.Field("Pending pods", strconv.Itoa(s.PendingPods))
	p.Line("")
	fleetsPage(p, s.Fleets)
	for _, w := range s.Waiting {
		p.Line("")
		p.Line("Waiting: %s of %s: %s", show.Count(w.Count, "pod"), w.Workload, w.Reason)
	}
	for _, warning := range s.Warnings {
		p.Line("")
		p.Line("Warning: %s", warning)
	}
}
