package commands

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

func authorityPage(p *show.Page, a api.Authority) {
	p.Field("Pin", a.Pin)
	p.Field("Expires", a.Expires.Format(time.RFC3339))
	switch {
	case len(a.Waiting) > 0:
		p.Field("Rotation", fmt.Sprintf("waiting for %s: %s", show.Count(len(a.Waiting), "machine"), show.Join(a.Waiting[:min(len(a.Waiting), 10)])))
	case a.Rotating:
		p.Field("Rotation", "all machines have moved: have every operator run `drover ca trust`, then run `drover ca finish`")
	}
}

// trustAuthority saves the coordinator's present authority, which the one that is trusted so far vouches for.
func trustAuthority(ctx context.Context, c *call) (api.Authority, error) {
	authority, err := c.Authority(ctx)
	if err != nil {
		return authority, err
	}
	if cfg, err := client.LoadConfig(); err != nil || cfg.CA == authority.PEM {
		return authority, err
	}
	path, err := client.SaveCA(authority.PEM)
	if err != nil {
		return authority, fmt.Errorf("save the new authority, then run `drover ca trust`: %w", err)
	}
	c.say("Saved the new authority in %s", path)
	return authority, nil
}

func caCommand() *cobra.Command {
	step := func(use, short string, act func(context.Context, *call) (api.Authority, error)) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: online(func(ctx context.Context, c *call) error {
			authority, err := act(ctx, c)
			if err != nil {
				return err
			}
			return c.result(authority, authorityPage)
		})}
	}
	rotate := step("rotate", "Make a new authority, to which the machines move by themselves", func(ctx context.Context, c *call) (api.Authority, error) {
		if authority, err := c.StartRotation(ctx); err != nil {
			return authority, err
		}
		return trustAuthority(ctx, c)
	})
	finish := step("finish", "Stop trusting the old authority", func(ctx context.Context, c *call) (api.Authority, error) {
		if err := c.confirm(ctx, "Cut off every client that knows only the old authority?"); err != nil {
			return api.Authority{}, err
		}
		if authority, err := trustAuthority(ctx, c); err != nil {
			return authority, err
		}
		c.say("Take a new backup afterwards: machines will not trust a coordinator that is restored from an older one.")
		return c.FinishRotation(ctx, c.flag("force"))
	})
	addYesFlag(finish)
	finish.Flags().Bool("force", false, "also if machines are left behind, which then have to join again")
	return group("ca", "Rotate the coordinator's certificate authority", rotate, finish,
		step("trust", "Save the new authority in this CLI's configuration", trustAuthority),
		viewing(&cobra.Command{Use: "show", Short: "Show the authority, and how far a rotation is", Args: cobra.NoArgs},
			func(ctx context.Context, c *call) (api.Authority, error) { return c.Authority(ctx) }, authorityPage))
}
