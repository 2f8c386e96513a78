package commands

import (
	"context"
	"fmt"
	"slices"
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
	machines := group("machines", "See and manage machines", list, addMachinesCommand(),
		viewing(&cobra.Command{Use: "describe NAME", Short: "Show a machine and its stages", Args: cobra.ExactArgs(1), ValidArgsFunction: machineNames()},
			func(ctx context.Context, c *call) (api.Machine, error) {
				return c.Machine(ctx, api.MachineName(c.args[0]))
			}, machinePage))
	machines.AddCommand(machineVerbs()...)
	return machines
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
	isSuspended := func(m api.Machine) bool { return m.Phase == api.Suspended }
	others := slices.DeleteFunc(slices.Clone(machines), isSuspended)
	if len(others) > 0 {
		runningTable(p, others)
	}
	if len(others) == len(machines) {
		return
	}
	if len(others) > 0 {
		p.Line("")
	}
	p.Row("SUSPENDED", "FLEET", "PROVIDER", "TYPE", "ZONE", "SNAPSHOT", "STORAGE COST", "SINCE")
	for _, m := range machines {
		if s := m.Suspension; isSuspended(m) {
			p.Row(string(m.Name), string(m.Fleet), string(m.Provider), string(m.InstanceType), string(m.Zone),
				fmt.Sprintf("%.1f GiB", s.Snapshot.SizeGiB), show.Cost(s.HourlyCost, m.Currency), show.Age(s.At))
		}
	}
}

func runningTable(p *show.Page, machines []api.Machine) {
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

// operationFields tell of what is being done to a machine, or was.
func operationFields(p *show.Page, m api.Machine) {
	if m.Notice != nil {
		p.Field("Reclaimed at", m.Notice.ReclaimAt.Format(time.RFC3339))
	}
	if r := m.Replacement; r != nil {
		p.Field("Replaced because", r.Reason)
		p.Field("Replaced by", show.Join(r.By))
	}
	p.Field("Replaces", show.Join(m.Replaces))
	if r := m.Removal; r != nil {
		p.Field("Out of service", r.Reason)
		p.Field("Warning", r.Warning)
		p.Field("Pods left behind", strings.Join(r.LeftPods, "; "))
	}
	if m.Suspension != nil {
		p.Field("Snapshot", string(m.Suspension.Snapshot.ID))
	}
	if c := m.CalledOff; c != nil {
		p.Field("Called off", fmt.Sprintf("%s ago: %s", show.Age(c.At), c.Reason))
	}
}

func machinePage(p *show.Page, m api.Machine) {
	p.Field("Name", string(m.Name))
	p.Field("Phase", phaseOf(m))
	p.Field("Activity", m.Live.Activity)
	p.Field("Error", m.Live.Error)
	p.Field("Warning", m.Live.NetworkPolicy)
	operationFields(p, m)
	p.Field("Fleet", string(m.Fleet))
	p.Field("Bought", m.Reason)
	p.Field("Provider", strings.TrimSpace(fmt.Sprintf("%s %s", m.Provider, m.Zone)))
	p.Field("Type", strings.TrimSpace(fmt.Sprintf("%s (%s, %d vCPU, %d MiB, %s)", m.InstanceType, m.Arch, m.CPU, m.Memory, m.CapacityType)))
	if m.Phase == api.Suspended {
		p.Field("Storage cost", show.Cost(m.Suspension.HourlyCost, m.Currency))
	} else if !m.SelfManaged() {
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
	p.Field("Local volumes", strings.Join(m.Live.LocalVolumes, ", "))
	p.Field("Kubernetes", m.KubernetesVersion)
	p.Field("OS", m.Enrolment.Hardware.OS)
	if m.Enrolment.AgentVersion != "" && m.Phase.Running() {
		connection := map[bool]string{true: "connected", false: "not connected"}[m.Live.AgentConnected]
		p.Field("Agent", m.Enrolment.AgentVersion+", "+connection)
	}
	p.Line("")
	p.Row("STAGE", "AT", "AFTER")
	for _, stage := range m.Stages {
		p.Row(string(stage.Phase), stage.At.Local().Format(time.DateTime), stage.At.Sub(m.Stages[0].At).Round(100*time.Millisecond).String()) //nolint:gosmopolitan // the reader's own time
	}
}
