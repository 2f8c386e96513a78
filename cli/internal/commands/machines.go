package commands

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

func machineNames() cobra.CompletionFunc {
	return completing(func(ctx context.Context, c *call) ([]api.Machine, error) {
		return c.Machines(ctx, client.MachineFilter{})
	},
		func(m api.Machine) string { return string(m.Name) })
}

func machinesCommand() *cobra.Command {
	var filter client.MachineFilter
	list := viewing(&cobra.Command{Use: "list", Short: "List the machines", Args: cobra.NoArgs},
		func(ctx context.Context, c *call) ([]api.Machine, error) { return c.Machines(ctx, filter) }, machinesPage)
	list.Flags().StringVar((*string)(&filter.Fleet), "fleet", "", "only this Fleet's")
	list.Flags().BoolVar(&filter.All, "all", false, "include machines that were deleted or failed in the last day")
	cobra.CheckErr(list.RegisterFlagCompletionFunc("fleet", fleetNames()))
	remove := &cobra.Command{
		Use: "delete NAME...", Short: "Drain machines for up to 2 minutes, then delete them", Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: machineNames(), RunE: online(deleteMachines),
	}
	addYesFlag(remove)
	addNoWaitFlag(remove)
	return group("machines", "See and manage machines", list,
		viewing(&cobra.Command{Use: "describe NAME", Short: "Show a machine and its stages", Args: cobra.ExactArgs(1), ValidArgsFunction: machineNames()},
			func(ctx context.Context, c *call) (api.Machine, error) {
				return c.Machine(ctx, api.MachineName(c.args[0]))
			}, machinePage),
		remove)
}

func phaseOf(m api.Machine) string {
	phase := string(m.Phase)
	if m.Phase == api.Ready && !m.Live.NodeReady {
		phase = "NotReady"
	}
	if m.Phase == api.Ready && m.Live.Cordoned {
		phase += ",Cordoned"
	}
	return phase
}

func machinesPage(p *show.Page, machines []api.Machine) {
	if len(machines) == 0 {
		p.Line("No machines: they are bought when pods are pending and a Fleet allows it.")
		return
	}
	p.Row("NAME", "PHASE", "FLEET", "PROVIDER", "TYPE", "ZONE", "CAPACITY", "PODS", "COST/HOUR", "AGE")
	for _, m := range machines {
		cost := ""
		if !m.SelfManaged() && !m.Phase.Gone() {
			cost = show.Hourly(m.HourlyCost, m.Currency)
		}
		p.Row(string(m.Name), phaseOf(m), string(m.Fleet), string(m.Provider), string(m.InstanceType), string(m.Zone),
			string(m.CapacityType), strconv.Itoa(m.Live.Pods), cost, show.Age(m.Stages[0].At))
	}
}

func machinePage(p *show.Page, m api.Machine) {
	p.Field("Name", string(m.Name))
	p.Field("Phase", phaseOf(m))
	p.Field("Activity", m.Live.Activity)
	p.Field("Error", m.Live.Error)
	if m.Removal != nil {
		p.Field("Removed because", m.Removal.Reason)
		p.Field("Pods left behind", strings.Join(m.Removal.LeftPods, "; "))
	}
	p.Field("Fleet", string(m.Fleet))
	p.Field("Bought", m.Reason)
	p.Field("Provider", strings.TrimSpace(fmt.Sprintf("%s %s", m.Provider, m.Zone)))
	p.Field("Type", strings.TrimSpace(fmt.Sprintf("%s (%s, %d vCPU, %d MiB, %s)", m.InstanceType, m.Arch, m.CPU, m.Memory, m.CapacityType)))
	if !m.SelfManaged() {
		p.Field("Cost", show.Cost(m.HourlyCost, m.Currency))
	}
	p.Field("Server", string(m.Server.ID))
	if m.Server.PublicIP.IsValid() {
		p.Field("Public address", m.Server.PublicIP.String())
	}
	p.Field("Overlay address", m.OverlayIP.String())
	if m.PodCIDR.IsValid() {
		p.Field("Pod CIDR", m.PodCIDR.String())
	}
	p.Field("OS", m.Enrolment.Hardware.OS)
	if m.Enrolment.AgentVersion != "" && !m.Phase.Gone() {
		connection := map[bool]string{true: "connected", false: "not connected"}[m.Live.AgentConnected]
		p.Field("Agent", m.Enrolment.AgentVersion+", "+connection)
	}
	p.Line("")
	p.Row("STAGE", "AT", "AFTER")
	for _, stage := range m.Stages {
		p.Row(string(stage.Phase), stage.At.Local().Format(time.DateTime), stage.At.Sub(m.Stages[0].At).Round(100*time.Millisecond).String()) //nolint:gosmopolitan // the reader's own time
	}
}

func deleteMachines(ctx context.Context, c *call) error {
	machines, pods := make([]api.Machine, len(c.args)), 0
	for i, name := range c.args {
		var err error
		if machines[i], err = c.Machine(ctx, api.MachineName(name)); err != nil {
			return err
		}
		pods += machines[i].Live.Pods
	}
	if err := c.confirm(ctx, "Delete %s, with %s? What is on a cloud machine's disk is lost.", show.Join(c.args), show.Count(pods, "pod")); err != nil {
		return err
	}
	for i := range machines {
		var err error
		if machines[i], err = c.DeleteMachine(ctx, machines[i].Name); err != nil {
			return err
		}
	}
	machines, err := c.follow(ctx, machines, func(m *api.Machine) bool { return m.Phase.Gone() })
	if err != nil {
		return err
	}
	return result(c, machines, func(p *show.Page, machines []api.Machine) {
		for _, m := range machines {
			p.Line("Machine %s is %s", m.Name, m.Phase)
			for _, pod := range m.Removal.LeftPods {
				p.Line("  left behind: %s", pod)
			}
		}
	})
}
