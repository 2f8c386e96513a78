package commands

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func listMembers(ctx context.Context, c *call) ([]api.Member, error) { return c.Members(ctx) }

func membersPage(p *show.Page, members []api.Member) {
	p.Row("MEMBER", "ADDRESS", "ROLE", "VERSION", "STATE")
	voters := 0
	for _, m := range members {
		role := "newcomer"
		if m.Voter {
			role, voters = "follower", voters+1
		}
		if m.Leader {
			role = "leader"
		}
		p.Row(string(m.ID), m.Address, role, m.Version, cmp.Or(m.Trouble, "ok"))
	}
	if voters%2 == 0 {
		p.Line("")
		p.Line("%d voters survive no more failures than %d: join another, or remove one.", voters, voters-1)
	}
}

func membersCommand() *cobra.Command {
	ids := completing(listMembers, func(m api.Member) string { return string(m.ID) })
	remove := &cobra.Command{
		Use: "remove MEMBER", Short: "Take a coordinator out of the group", Args: cobra.ExactArgs(1), ValidArgsFunction: ids,
		RunE: online(func(ctx context.Context, c *call) error {
			if err := c.confirm(ctx, "Remove member %s?", c.args[0]); err != nil {
				return err
			}
			removed, err := c.RemoveMember(ctx, api.MemberID(c.args[0]))
			if err != nil {
				return err
			}
			return c.result(removed, func(p *show.Page, m api.Member) {
				p.Line("Member %s removed. Empty the data directory on %s: it holds the seal key.", m.ID, m.Address)
			})
		}),
	}
	addYesFlag(remove)
	transfer := &cobra.Command{
		Use: "transfer [MEMBER]", Short: "Hand the leadership to a member, or to any other", Args: cobra.MaximumNArgs(1), ValidArgsFunction: ids,
		RunE: online(func(ctx context.Context, c *call) error {
			leader, err := c.TransferLeadership(ctx, api.MemberID(cmp.Or(c.args...)))
			if err != nil {
				return err
			}
			return c.result(leader, func(p *show.Page, m api.Member) { p.Line("Member %s at %s leads", m.ID, m.Address) })
		}),
	}
	return group("members", "Manage the coordinators", remove, transfer,
		viewing(&cobra.Command{Use: "list", Short: "List the coordinators", Args: cobra.NoArgs}, listMembers, membersPage))
}
