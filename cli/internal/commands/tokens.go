package commands

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func tokensCommand() *cobra.Command {
	spec := api.JoinTokenSpec{TTL: new(api.Duration)}
	create := &cobra.Command{
		Use: "create", Short: "Make a token with which one host can join", Args: cobra.NoArgs,
		RunE: online(func(ctx context.Context, c *call) error {
			invitation, err := c.CreateJoinToken(ctx, spec)
			if err != nil {
				return err
			}
			return result(c, invitation, func(p *show.Page, i api.Invitation) {
				c.say("Install the drover-agent package on the host, and run this there as root before %s:", i.Expires.Format(time.RFC3339))
				p.Line("DROVER_JOIN_TOKEN=%s drover-agent join --server %s --ca-pin %s", i.Token, strings.Join(i.Servers, ","), i.CAPin)
			})
		}),
	}
	flags := create.Flags()
	flags.StringVar((*string)(&spec.Role), "role", string(api.Worker), "worker, or adopt for a host that has a kubelet already")
	flags.StringVar((*string)(&spec.Name), "name", "", "the node's name (default: the host's)")
	flags.TextVar(spec.TTL, "ttl", api.Duration(time.Hour), "how long the token is valid, as a `duration`")
	return group("tokens", "Make join tokens for your own hosts", create)
}
