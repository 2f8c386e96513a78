package commands

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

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
	return group("fleets", "Manage Fleets, which say what may be bought",
		viewing(&cobra.Command{Use: "list", Short: "List the Fleets", Args: cobra.NoArgs}, listFleets, fleetsPage),
		viewing(&cobra.Command{Use: "describe NAME", Short: "Show a Fleet", Args: cobra.ExactArgs(1), ValidArgsFunction: fleetNames()},
			func(ctx context.Context, c *call) (api.Fleet, error) { return c.Fleet(ctx, api.FleetName(c.args[0])) }, fleetPage),
		pauseCommand("pause", "Stop buying for pending pods, and scaling down", true), pauseCommand("resume", "Autoscale again", false), updateCommand(), remove)
}

func pauseCommand(verb, short string, paused bool) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " NAME | --all", Short: short, Args: cobra.MaximumNArgs(1), ValidArgsFunction: fleetNames(),
		RunE: online(func(ctx context.Context, c *call) error {
			if c.flag("all") == (len(c.args) == 1) {
				return errors.New("name one Fleet, or pass --all")
			}
			if c.flag("all") {
				fleets, err := c.SetAllPaused(ctx, paused)
				if err != nil {
					return err
				}
				return c.result(fleets, func(p *show.Page, _ []api.Fleet) { p.Line("Autoscaling %sd for all Fleets", verb) })
			}
			f, err := c.SetPaused(ctx, api.FleetName(c.args[0]), paused)
			if err != nil {
				return err
			}
			return c.result(f, func(p *show.Page, f api.Fleet) { p.Line("Autoscaling %sd for Fleet %s", verb, f.Metadata.Name) })
		}),
	}
	cmd.Flags().Bool("all", false, "every Fleet, also those that are added later")
	return cmd
}

func againstLimit(f api.Fleet) string {
	if limit := f.Status.Limit; limit != api.Unlimited {
		return fmt.Sprintf("%d of %d", f.Status.Machines, limit)
	}
	return strconv.Itoa(f.Status.Machines)
}

func stateOf(f api.Fleet) string {
	if f.Status.Paused {
		return string(f.Status.State) + " (paused)"
	}
	return string(f.Status.State)
}

func fleetsPage(p *show.Page, fleets []api.Fleet) {
	if len(fleets) == 0 {
		p.Line("No Fleets yet: add one with `drover apply -f FILE`.")
		return
	}
	p.Row("FLEET", "STATE", "PROVIDER", "REGIONS", "MACHINES", "READY", "COST/HOUR")
	for _, f := range fleets {
		p.Row(string(f.Metadata.Name), stateOf(f), string(f.Status.Provider), show.Join(f.Spec.Regions),
			againstLimit(f), strconv.Itoa(f.Status.Ready), show.Hourly(f.Status.HourlyCost, f.Status.Currency))
	}
	for _, f := range fleets {
		if f.Status.Message != "" {
			p.Line("%s: %s", f.Metadata.Name, f.Status.Message)
		}
		for _, note := range f.Status.Notes {
			p.Line("%s: %s", f.Metadata.Name, note)
		}
	}
}

func fleetPage(p *show.Page, f api.Fleet) {
	p.Field("Name", string(f.Metadata.Name))
	p.Field("State", stateOf(f))
	p.Field("Message", f.Status.Message)
	p.Field("Machines", fmt.Sprintf("%s, %d Ready", againstLimit(f), f.Status.Ready))
	if f.Status.Suspended > 0 {
		p.Field("Suspended", strconv.Itoa(f.Status.Suspended))
	}
	if f.Status.Min > 0 {
		p.Field("Keeps", "at least "+show.Count(f.Status.Min, "machine"))
	}
	for _, note := range f.Status.Notes {
		p.Field("Note", note)
	}
	p.Field("Cost", show.Cost(f.Status.HourlyCost, f.Status.Currency))
	p.Field("Offers", fmt.Sprintf("%d at %s", f.Status.Offers, f.Status.Provider))
	p.Field("Age", show.Age(f.Metadata.CreationTimestamp))
	for _, rule := range f.Status.Schedules {
		if rule.NextRun.IsZero() {
			p.Line("Schedule rule %s does not run again", rule.Name)
		} else {
			p.Line("Schedule rule %s next runs at %s", rule.Name, rule.NextRun.Format(time.RFC3339))
		}
		for _, r := range rule.Results {
			p.Line("  %s  %s", r.Due.Format(time.RFC3339), r.Message)
		}
	}
	p.Line("Spec:")
	spec, _ := yaml.Marshal(f.Spec) // it has just been decoded from JSON
	for line := range strings.Lines(string(spec)) {
		p.Line("  %s", strings.TrimSuffix(line, "\n"))
	}
}

func deleteFleet(ctx context.Context, c *call) error {
	name := api.FleetName(c.args[0])
	loss, err := c.FleetLoss(ctx, name)
	if err != nil {
		return err
	}
	if len(loss.Machines) > 0 {
		disks := "their disks"
		if len(loss.Machines) == 1 {
			disks = "its disk"
		}
		c.say("%s will be deleted with %s, and %s evicted.", show.Count(len(loss.Machines), "machine"), disks, show.Count(loss.Pods, "pod"))
	}
	if len(loss.Suspended) > 0 {
		c.say("The snapshots of %s will be deleted: %s", show.Count(len(loss.Suspended), "suspended machine"), show.Join(loss.Suspended))
	}
	for _, volume := range loss.LocalVolumes {
		c.say("Local volume lost: %s", volume)
	}
	if err := c.confirm(ctx, "Delete Fleet %s?", name); err != nil {
		return err
	}
	// The consent covers the volumes that were shown.
	remove := c.DeleteFleet
	if len(loss.LocalVolumes) > 0 {
		remove = c.DeleteFleetAndLocalData
	}
	f, err := remove(ctx, name)
	if err != nil {
		return err
	}
	if c.flag("no-wait") {
		return c.result(f, func(p *show.Page, _ api.Fleet) { p.Line("Fleet %s is being deleted", name) })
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
	return c.result(f, func(p *show.Page, _ api.Fleet) { p.Line("Fleet %s deleted", name) })
}
