package commands

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

var updateOrders = []api.UpdateOrder{api.PauseUpdate, api.ResumeUpdate, api.RollBackUpdate, api.CancelUpdate}

func updateCommand() *cobra.Command {
	var request api.UpdateRequest
	cmd := &cobra.Command{
		Use: "update NAME", Short: "Roll a Fleet's machines to a new Kubernetes version, image or template",
		Long: "Roll a Fleet's machines to a new Kubernetes version or image. With neither, roll them to the Fleet as it was last applied.\n\n" +
			"Each new machine is Ready before an old one is drained. Machines with local data, and self-managed ones, are upgraded in place.\n" +
			"The update goes on if this command is interrupted.",
		Example: "  drover fleets update web --kubernetes-version 1.34.3\n  drover fleets update web --rollback\n" +
			"  drover fleets update --self-managed --kubernetes-version 1.34.3",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: fleetNames(),
		RunE: online(func(ctx context.Context, c *call) error { return updateFleet(ctx, c, request) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&request.KubernetesVersion, "kubernetes-version", "", "the kubelet's version, such as 1.34.3")
	flags.StringVar(&request.Image, "image", "", "the cloud's name or ID of an image")
	flags.Bool("self-managed", false, "upgrade the self-managed workers instead of a Fleet")
	flags.Bool("status", false, "show the latest update, and change nothing")
	flags.Bool("pause", false, "start on no more machines")
	flags.Bool("resume", false, "go on after a pause or a halt")
	flags.Bool("rollback", false, "return the Fleet and its machines to what they were")
	flags.Bool("cancel", false, "end the update, and leave the machines as they are")
	for _, goal := range []string{"kubernetes-version", "image"} {
		cmd.MarkFlagsMutuallyExclusive(goal, "status", "pause", "resume", "rollback", "cancel")
	}
	addYesFlag(cmd)
	addNoWaitFlag(cmd)
	return cmd
}

func (c *call) steerUpdate(ctx context.Context, name api.FleetName, request api.UpdateRequest) (api.Update, error) {
	if c.flag("status") {
		return c.Update(ctx, name)
	}
	for _, order := range updateOrders {
		if c.flag(string(order)) {
			return c.OrderUpdate(ctx, name, order)
		}
	}
	if err := c.confirm(ctx, "Drain each machine that is out of date, and replace or upgrade it?"); err != nil {
		return api.Update{}, err
	}
	return c.StartUpdate(ctx, name, request)
}

func updateFleet(ctx context.Context, c *call, request api.UpdateRequest) error {
	if c.flag("self-managed") == (len(c.args) == 1) {
		return errors.New("give either a Fleet's name or --self-managed")
	}
	name := api.SelfManagedFleet
	if len(c.args) == 1 {
		name = api.FleetName(c.args[0])
	}
	u, err := c.steerUpdate(ctx, name, request)
	if err == nil && !c.flag("no-wait") && !c.flag("status") {
		u, err = c.followUpdate(ctx, name)
	}
	if err != nil {
		return err
	}
	if err := c.result(u, updatePage); err != nil || u.State != api.UpdateHalted || c.flag("status") {
		return err
	}
	return errors.New("the update has halted")
}

// followUpdate tells of an update's progress for as long as it runs.
func (c *call) followUpdate(ctx context.Context, name api.FleetName) (u api.Update, err error) {
	start, last := time.Now(), ""
	err = c.Watch(ctx, func() (bool, error) {
		if u, err = c.Update(ctx, name); err != nil || u.State != api.UpdateRunning {
			return err == nil, err
		}
		if line := fmt.Sprintf("%d of %d  %s", u.Updated, u.Total, u.Message); line != last {
			last = line
			c.say("%6.1fs  %s", time.Since(start).Seconds(), line)
		}
		return false, nil
	})
	return u, err
}

func describeRevision(r api.Revision) string {
	if r.Image != "" {
		return "Kubernetes " + r.KubernetesVersion + " on image " + r.Image
	}
	return "Kubernetes " + r.KubernetesVersion
}

func updatePage(p *show.Page, u api.Update) {
	p.Field(map[bool]string{false: "Update", true: "Rollback"}[u.RollingBack], fmt.Sprintf("%s, %d of %s", u.State, u.Updated, show.Count(u.Total, "machine")))
	p.Field("From", describeRevision(u.From))
	p.Field("To", describeRevision(u.To))
	p.Field("Message", u.Message)
	if len(u.Machines) == 0 {
		return
	}
	p.Line("")
	p.Row("MACHINE", "STEP", "DETAIL")
	for _, m := range u.Machines {
		p.Row(string(m.Name), string(m.Step), m.Detail)
	}
}
