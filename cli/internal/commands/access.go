package commands

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func listAccessTokens(ctx context.Context, c *call) ([]api.AccessToken, error) {
	return c.AccessTokens(ctx)
}

func accessTokensPage(p *show.Page, tokens []api.AccessToken) {
	p.Row("TOKEN", "ROLE", "AGE", "EXPIRES")
	for _, t := range tokens {
		expires := "never"
		if t.Expired(time.Now()) {
			expires = "expired"
		} else if !t.Expires.IsZero() {
			expires = t.Expires.Format(time.RFC3339)
		}
		p.Row(string(t.Name), string(t.Role), show.Age(t.Created), expires)
	}
}

func accessCommand() *cobra.Command {
	spec := api.AccessTokenSpec{TTL: new(api.Duration)}
	create := &cobra.Command{
		Use: "create NAME", Short: "Make a token, and print it once", Args: cobra.ExactArgs(1),
		RunE: online(func(ctx context.Context, c *call) error {
			spec.Name = api.AccessTokenName(c.args[0])
			issued, err := c.CreateAccessToken(ctx, spec)
			if err != nil {
				return err
			}
			return c.result(issued, func(p *show.Page, t api.IssuedToken) {
				c.say("This is the %s token %s, for DROVER_TOKEN or the dashboard. It cannot be shown again.", t.Role, t.Name)
				p.Line("%s", t.Token)
			})
		}),
	}
	create.Flags().StringVar((*string)(&spec.Role), "role", string(api.Viewer), "viewer, who may read and plan, or admin")
	create.Flags().TextVar(spec.TTL, "ttl", api.DefaultAccessTTL, "how long the token is valid, as a `duration`; 0s for good")
	revoke := &cobra.Command{
		Use: "revoke NAME", Short: "End a token and its dashboard sessions", Args: cobra.ExactArgs(1),
		ValidArgsFunction: completing(listAccessTokens, func(t api.AccessToken) string { return string(t.Name) }),
		RunE: online(func(ctx context.Context, c *call) error {
			if err := c.confirm(ctx, "Revoke token %s?", c.args[0]); err != nil {
				return err
			}
			revoked, err := c.RevokeAccessToken(ctx, api.AccessTokenName(c.args[0]))
			if err != nil {
				return err
			}
			return c.result(revoked, func(p *show.Page, t api.AccessToken) { p.Line("Token %s revoked", t.Name) })
		}),
	}
	addYesFlag(revoke)
	whoami := viewing(&cobra.Command{Use: "whoami", Short: "Show the token in use", Args: cobra.NoArgs},
		func(ctx context.Context, c *call) (api.AccessToken, error) { return c.WhoAmI(ctx) },
		func(p *show.Page, t api.AccessToken) { accessTokensPage(p, []api.AccessToken{t}) })
	cmd := group("access", "Manage the tokens of admins and viewers", create, revoke, whoami,
		viewing(&cobra.Command{Use: "list", Short: "List the tokens", Args: cobra.NoArgs}, listAccessTokens, accessTokensPage))
	cmd.Aliases = nil
	return cmd
}
