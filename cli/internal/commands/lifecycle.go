package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func machineVerbs() []*cobra.Command {
	resume := machineVerb("resume", "Bring suspended machines back, with their data", resumeMachines)
	resume.Flags().String("instance-type", "", "use another type in the same zone")
	return []*cobra.Command{
		machineVerb("drain", "Move machines' pods away and leave them cordoned", drainMachines),
		machineVerb("uncordon", "Return machines to service", uncordonMachines),
		machineVerb("suspend", "Keep machines' disks as snapshots and delete their servers", suspendMachines),
		resume,
		machineVerb("recreate", "Replace machines by new ones", recreateMachines),
		machineVerb("delete", "Drain machines for up to 2 minutes, then delete them", deleteMachines),
	}
}

// machineVerb returns a command on named machines. All are looked up before any is changed.
func machineVerb(verb, short string, run func(context.Context, *call, []api.Machine) error) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME...", Short: short, Args: cobra.MinimumNArgs(1), ValidArgsFunction: machineNames()}
	cmd.RunE = online(func(ctx context.Context, c *call) (err error) {
		machines := make([]api.Machine, len(c.args))
		for i, name := range c.args {
			if machines[i], err = c.Machine(ctx, api.MachineName(name)); err != nil {
				return err
			}
		}
		return run(ctx, c, machines)
	})
	addYesFlag(cmd)
	addNoWaitFlag(cmd)
	return cmd
}

// machineOrder is a command's work on each of its machines.
type machineOrder struct {
	send func(context.Context, api.MachineName) (api.Machine, error)
	// over reports whether there is nothing more to wait for, and failure then says what went wrong, or returns "".
	over    func(*api.Machine) bool
	failure func(*api.Machine) string
}

func (c *call) orderMachines(ctx context.Context, machines []api.Machine, order machineOrder) (err error) {
	for i := range machines {
		if machines[i], err = order.send(ctx, machines[i].Name); err != nil {
			return err
		}
	}
	if machines, err = c.follow(ctx, machines, order.over); err != nil {
		return err
	}
	err = c.result(machines, outcomePage)
	for _, m := range machines {
		if order.failure == nil || !order.over(&m) {
			continue
		}
		if why := order.failure(&m); why != "" {
			err = errors.Join(err, fmt.Errorf("machine %s: %s", m.Name, why))
		}
	}
	return err
}

func outcomePage(p *show.Page, machines []api.Machine) {
	for _, m := range machines {
		switch {
		case m.Phase == api.Suspended:
			p.Line("Machine %s is Suspended; its snapshot costs %s", m.Name, show.Cost(m.Suspension.HourlyCost, m.Currency))
		case m.Phase == api.Deleting && m.Removal.ServerGone:
			p.Line("The server of machine %s is gone. Its Node follows once the cluster can be reached.", m.Name)
		case m.Replacement != nil && len(m.Replacement.By) > 0:
			p.Line("Machine %s is %s; its place is taken by %s", m.Name, phaseOf(m), show.Join(m.Replacement.By))
		default:
			p.Line("Machine %s is %s", m.Name, phaseOf(m))
		}
		if m.Removal != nil && m.Removal.Warning != "" {
			p.Line("  warning: %s", m.Removal.Warning)
			for _, pod := range m.Removal.LeftPods {
				p.Line("  left behind: %s", pod)
			}
		}
	}
}

// unless returns a failure check for machines that should end in a phase.
func unless(want api.Phase) func(*api.Machine) string {
	return func(m *api.Machine) string {
		switch {
		case m.Phase == want:
			return ""
		case m.CalledOff != nil:
			return m.CalledOff.Reason
		case m.Removal != nil:
			return m.Removal.Reason
		}
		return "the order was called off"
	}
}

// confirmBarePods asks before pods are evicted for good.
func (c *call) confirmBarePods(ctx context.Context, machines []api.Machine) error {
	var bare []string
	for _, m := range machines {
		bare = append(bare, m.Live.BarePods...)
	}
	if len(bare) == 0 {
		return nil
	}
	return c.confirm(ctx, "No controller would recreate %s. Evict anyway?", show.Join(bare))
}

// confirmLoss asks before disks go, and reports whether the consent covers local PersistentVolumes.
func (c *call) confirmLoss(ctx context.Context, verb string, machines []api.Machine) (data bool, err error) {
	pods, lost := 0, []string{}
	for _, m := range machines {
		if pods += m.Live.Pods; !m.SelfManaged() {
			lost = append(lost, m.Live.LocalVolumes...)
		}
	}
	if len(lost) > 0 {
		c.say("The data in these local PersistentVolumes is lost for good: %s", strings.Join(lost, ", "))
	}
	return len(lost) > 0, c.confirm(ctx, "%s %s, with %s? What is on a cloud machine's disk or in its snapshot is lost.", verb, show.Join(c.args), show.Count(pods, "pod"))
}

func drainMachines(ctx context.Context, c *call, machines []api.Machine) error {
	if err := c.confirmBarePods(ctx, machines); err != nil {
		return err
	}
	return c.orderMachines(ctx, machines, machineOrder{
		send: c.DrainMachine, over: func(m *api.Machine) bool { return m.Phase != api.Draining },
		failure: func(m *api.Machine) string {
			if m.Phase == api.Ready && !m.Held {
				return "it was uncordoned meanwhile"
			}
			return unless(api.Ready)(m)
		},
	})
}

func uncordonMachines(ctx context.Context, c *call, machines []api.Machine) error {
	return c.orderMachines(ctx, machines, machineOrder{send: c.UncordonMachine, over: func(*api.Machine) bool { return true }})
}

func suspendMachines(ctx context.Context, c *call, machines []api.Machine) error {
	if err := c.confirmBarePods(ctx, machines); err != nil {
		return err
	}
	return c.orderMachines(ctx, machines, machineOrder{
		send: c.SuspendMachine, over: func(m *api.Machine) bool { return !m.Phase.Leaving() }, failure: unless(api.Suspended),
	})
}

func resumeMachines(ctx context.Context, c *call, machines []api.Machine) error {
	as := api.InstanceType(c.cmd.Flag("instance-type").Value.String())
	return c.orderMachines(ctx, machines, machineOrder{
		send: func(ctx context.Context, name api.MachineName) (api.Machine, error) {
			return c.ResumeMachine(ctx, name, as)
		},
		over: func(m *api.Machine) bool { return !m.Phase.Starting() }, failure: unless(api.Ready),
	})
}

func deleteMachines(ctx context.Context, c *call, machines []api.Machine) error {
	data, err := c.confirmLoss(ctx, "Delete", machines)
	if err != nil {
		return err
	}
	order := machineOrder{send: c.DeleteMachine, over: func(m *api.Machine) bool {
		return m.Phase.Gone() || m.Phase == api.Deleting && m.Removal.ServerGone && m.Live.Error != "" && m.Suspension == nil
	}}
	if data {
		order.send = c.DeleteMachineAndData
	}
	return c.orderMachines(ctx, machines, order)
}

func recreateMachines(ctx context.Context, c *call, machines []api.Machine) error {
	data, err := c.confirmLoss(ctx, "Recreate", machines)
	if err != nil {
		return err
	}
	order := machineOrder{
		send: c.RecreateMachine,
		over: func(m *api.Machine) bool { return m.Replacement == nil || m.Phase.Gone() && m.Replacement.Done },
		failure: func(m *api.Machine) string {
			if m.Replacement != nil || m.CalledOff == nil {
				return ""
			}
			return "no new machine took its place: " + m.CalledOff.Reason
		},
	}
	if data {
		order.send = c.RecreateMachineWithoutData
	}
	return c.orderMachines(ctx, machines, order)
}
