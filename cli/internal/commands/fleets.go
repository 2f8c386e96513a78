package commands

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

func listFleets(ctx context.Context, c *call) ([]api.Fleet, error) { return c.Fleets(ctx) }

func fleetNames() cobra.CompletionFunc {
	return completing(listFleets, func(f api.Fleet) string { return string(f.Metadata.Name) })
}

func fleetsCommand() *cobra.Command {
	remove := &cobra.Command{
		Use: "delete NAME", Short: "Delete a Fleet and all its machines", Args: cobra.ExactArgs(1), ValidArgsFunction: fleetNames(),
		RunE: online(deleteFleet),
	}
	addYesFlag(remove)
	addNoWaitFlag(remove)
	return group("fleets", "See and delete Fleets, which say what may be bought",
		viewing(&cobra.Command{Use: "list", Short: "List the Fleets", Args: cobra.NoArgs}, listFleets, fleetsPage),
		viewing(&cobra.Command{Use: "describe NAME", Short: "Show a Fleet", Args: cobra.ExactArgs(1), ValidArgsFunction: fleetNames()},
			func(ctx context.Context, c *call) (api.Fleet, error) { return c.Fleet(ctx, api.FleetName(c.args[0])) }, fleetPage),
		remove)
}

func againstLimit(f api.Fleet) string {
	if limit := *f.Spec.Limits.Machines; limit != api.Unlimited {
		return fmt.Sprintf("%d of %d", f.Status.Machines, limit)
	}
	return strconv.Itoa(f.Status.Machines)
}

func fleetsPage(p *show.Page, fleets []api.Fleet) {
	if len(fleets) == 0 {
		p.Line("No Fleets yet: add one with `drover apply -f FILE`.")
		return
	}
	p.Row("FLEET", "STATE", "PROVIDER", "REGIONS", "MACHINES", "READY", "COST/HOUR")
	for _, f := range fleets {
		p.Row(string(f.Metadata.Name), string(f.Status.State), string(f.Status.Provider), show.Join(f.Spec.Regions),
			againstLimit(f), strconv.Itoa(f.Status.Ready), show.Hourly(f.Status.HourlyCost, f.Status.Currency))
	}
	for _, f := range fleets {
		if f.Status.Message != "" {
			p.Line("%s: %s", f.Metadata.Name, f.Status.Message)
		}
	}
}

func fleetPage(p *show.Page, f api.Fleet) {
	p.Field("Name", string(f.Metadata.Name))
	p.Field("State", string(f.Status.State))
	p.Field("Message", f.Status.Message)
	p.Field("Machines", fmt.Sprintf("%s, %d Ready", againstLimit(f), f.Status.Ready))
	p.Field("Cost", show.Cost(f.Status.HourlyCost, f.Status.Currency))
	p.Field("Offers", fmt.Sprintf("%d at %s", f.Status.Offers, f.Status.Provider))
	p.Field("Age", show.Age(f.Metadata.CreationTimestamp))
	p.Line("Spec:")
	spec, _ := yaml.Marshal(f.Spec) // it has just been decoded from JSON
	for line := range strings.Lines(string(spec)) {
		p.Line("  %s", strings.TrimSuffix(line, "\n"))
	}
}

func deleteFleet(ctx context.Context, c *call) error {
	name := api.FleetName(c.args[0])
	f, err := c.Fleet(ctx, name)
	if err != nil {
		return err
	}
	if err := c.confirm(ctx, "Delete Fleet %s and its %s? Their pods are evicted, and what is on their disks is lost.", name, show.Count(f.Status.Machines, "machine")); err != nil {
		return err
	}
	if f, err = c.DeleteFleet(ctx, name); err != nil {
		return err
	}
	if c.flag("no-wait") {
		return result(c, f, func(p *show.Page, _ api.Fleet) { p.Line("Fleet %s is being deleted", name) })
	}
	progress := newProgress(c)
	err = c.Watch(ctx, func() (bool, error) {
		_, gone := c.Fleet(ctx, name)
		machines, err := c.Machines(ctx, client.MachineFilter{Fleet: name, All: true})
		progress.tell(machines...)
		return api.StatusOf(gone) == http.StatusNotFound, err
	})
	if err != nil {
		return err
	}
	return result(c, f, func(p *show.Page, _ api.Fleet) { p.Line("Fleet %s deleted", name) })
}
