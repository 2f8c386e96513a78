package commands

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/cli/internal/registry"
	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/documents"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/whatif"
)

type planOptions struct {
	paths, catalogs []string
	offline         bool
	reserved        map[string]string
}

func planCommand() *cobra.Command {
	var o planOptions
	cmd := &cobra.Command{
		Use: "plan [-f FILE]", Short: "Say what would be bought for some manifests, and what it would cost", Args: cobra.NoArgs,
		Long: "Say what would be bought for some manifests, and what it would cost. Nothing is bought.\n\n" +
			"It is a dry run against the cluster: without -f, for the pods that are pending.\n" +
			"With --catalog it is a calculator that needs no coordinator.",
		Example: "  drover plan -f app.yaml\n  drover plan --offline --catalog prices.csv --reserved cpu=100m,memory=512Mi -f app.yaml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c := &call{cmd: cmd}
			plan, err := o.run(cmd.Context(), c)
			if err != nil {
				return err
			}
			return result(c, plan, planPage)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.paths, "filename", "f", nil, "a YAML or JSON file, a directory of them, or - for standard input")
	flags.StringArrayVar(&o.catalogs, "catalog", nil, "a price list in CSV, to plan from in place of the cluster")
	flags.BoolVar(&o.offline, "offline", false, "ask no registry about images: a pod that names no architecture gets amd64")
	flags.StringToStringVar(&o.reserved, "reserved", nil, "with --catalog, what each machine keeps back, such as cpu=100m,memory=512Mi")
	return cmd
}

func (o *planOptions) run(ctx context.Context, c *call) (api.Plan, error) {
	reserved, err := parseReserved(o.reserved)
	switch {
	case err != nil:
		return api.Plan{}, err
	case o.catalogs == nil && reserved != nil:
		return api.Plan{}, errors.New("--reserved needs --catalog: a cluster has its reserve in its Settings")
	case o.catalogs != nil && o.paths == nil:
		return api.Plan{}, errors.New("nothing to plan: pass -f with a file, a directory, or - for standard input")
	}
	docs, err := documents.Read(o.paths, c.cmd.InOrStdin())
	if err != nil {
		return api.Plan{}, err
	}
	files, err := whatif.Read(docs)
	if err != nil {
		return api.Plan{}, err
	}
	if o.paths != nil && !files.HasPods() && (o.catalogs != nil || len(files.Objects) == 0) {
		files.Warnings = append(files.Warnings, "the input holds no Deployment, StatefulSet, Job, CronJob or Pod")
	}
	defer func() {
		for _, warning := range files.Warnings {
			c.say("Warning: %s", warning)
		}
	}()
	if o.catalogs == nil {
		return o.dryRun(ctx, c, files)
	}
	offers, err := readCatalogs(c, o.catalogs)
	if err != nil {
		return api.Plan{}, err
	}
	in, currency, err := files.Offline(offers)
	if err != nil {
		return api.Plan{}, err
	}
	if reserved != nil {
		in.Scheduling.Reserved = reserved
	}
	if !o.offline {
		in.Images = registry.Inspect(ctx, whatif.Pods(in))
	}
	return whatif.Report(in, currency, planner.Solve), nil
}

func (o *planOptions) dryRun(ctx context.Context, c *call, files *whatif.Files) (api.Plan, error) {
	// Only here are the files and lines known.
	if err := files.Apply(&planner.Input{}); err != nil {
		return api.Plan{}, err
	}
	connected, err := connect(c.cmd, nil)
	if err != nil {
		return api.Plan{}, fmt.Errorf("%w; to plan without a coordinator, pass --catalog", err)
	}
	return connected.Plan(ctx, api.PlanRequest{Objects: files.Objects, Offline: o.offline})
}

func parseReserved(amounts map[string]string) (*api.Reserved, error) {
	if len(amounts) == 0 {
		return nil, nil
	}
	reserved := &api.Reserved{}
	fields := map[string]*resource.Quantity{"cpu": &reserved.CPU, "memory": &reserved.Memory}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		field := fields[strings.TrimSpace(name)]
		amount, err := resource.ParseQuantity(strings.TrimSpace(amounts[name]))
		if field == nil || err != nil || amount.Sign() < 0 {
			return nil, fmt.Errorf("--reserved cannot take %s=%s: write it as cpu=100m,memory=512Mi", name, amounts[name])
		}
		*field = amount
	}
	return reserved, nil
}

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
