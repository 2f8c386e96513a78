package commands

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func agentsCommand() *cobra.Command {
	var spec api.AgentUpgradeSpec
	upgrade := &cobra.Command{
		Use: "upgrade", Short: "Bring the agents to the coordinator's version, a few at a time; pods keep running", Args: cobra.NoArgs,
		RunE: online(func(ctx context.Context, c *call) error { return upgradeAgents(ctx, c, spec) }),
	}
	upgrade.Flags().IntVar(&spec.AtOnce, "at-once", 3, "how many machines upgrade at the same time, after the first")
	addNoWaitFlag(upgrade)
	return group("agents", "See and upgrade the agents' versions", upgrade,
		viewing(&cobra.Command{Use: "status", Short: "Show which agents are older than the coordinator", Args: cobra.NoArgs},
			func(ctx context.Context, c *call) (api.AgentUpgrade, error) { return c.AgentUpgrade(ctx) }, agentUpgradePage),
		&cobra.Command{
			Use: "stop-upgrade", Short: "Let no further agent upgrade", Args: cobra.NoArgs,
			RunE: online(func(ctx context.Context, c *call) error {
				status, err := c.StopAgentUpgrade(ctx)
				if err != nil {
					return err
				}
				return c.result(status, agentUpgradePage)
			}),
		})
}

func upgradeAgents(ctx context.Context, c *call, spec api.AgentUpgradeSpec) error {
	status, err := c.StartAgentUpgrade(ctx, spec)
	if err == nil && !c.flag("no-wait") {
		var told string
		err = c.Watch(ctx, func() (done bool, err error) {
			if status, err = c.AgentUpgrade(ctx); err != nil {
				return false, err
			}
			if now := show.Join(status.Upgrading); now != "" && now != told {
				told = now
				c.say("Upgrading %s; %d waiting", now, len(status.Waiting))
			}
			return !status.Running, nil
		})
	}
	if err != nil {
		return err
	}
	if err := c.result(status, agentUpgradePage); err != nil || status.Halted == "" {
		return err
	}
	return fmt.Errorf("the upgrade has halted: fix the cause, and run `%s` again", c.cmd.CommandPath())
}

func agentUpgradePage(p *show.Page, u api.AgentUpgrade) {
	p.Field("Coordinator's version", u.Version)
	p.Field("Up to date", strconv.Itoa(u.Current))
	p.Field("Upgrading", show.Join(u.Upgrading))
	p.Field("Older", show.Join(u.Waiting))
	p.Field("Older and not connected", show.Join(u.Offline))
	p.Field("Halted", u.Halted)
}
