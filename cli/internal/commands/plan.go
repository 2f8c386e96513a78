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
			return c.result(plan, planPage)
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
