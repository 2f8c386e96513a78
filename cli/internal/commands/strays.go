package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func listStrays(ctx context.Context, c *call) ([]api.Stray, error) { return c.Strays(ctx) }

func straysPage(p *show.Page, strays []api.Stray) {
	if len(strays) == 0 {
		p.Line("No strays: every machine has a record.")
		return
	}
	p.Row("STRAY", "NAME", "FLEET", "ACCOUNT", "SERVER", "STATE")
	for _, s := range strays {
		p.Row(string(s.ID), string(s.Name), string(s.Fleet), string(s.Account), string(s.Server), cmp.Or(s.Obstacle, "can be adopted"))
	}
}

// namedStrays returns the strays that the arguments give by ID or name, or with --all those that can be adopted.
func namedStrays(ctx context.Context, c *call) (ids []api.MachineID, err error) {
	if c.flag("all") == (len(c.args) > 0) {
		return nil, errors.New("name the strays, or pass --all")
	}
	strays, err := c.Strays(ctx)
	if err != nil {
		return nil, err
	}
	for _, arg := range c.args {
		i := slices.IndexFunc(strays, func(s api.Stray) bool { return string(s.ID) == arg || string(s.Name) == arg && arg != "" })
		if i < 0 {
			return nil, fmt.Errorf("there is no stray %q: see `drover strays list`", arg)
		}
		ids = append(ids, strays[i].ID)
	}
	for _, s := range strays {
		if c.flag("all") && s.Obstacle == "" {
			ids = append(ids, s.ID)
		} else if c.flag("all") {
			c.say("Left out %s, because %s", s.ID, s.Obstacle)
		}
	}
	return ids, nil
}

func straysCommand() *cobra.Command {
	ids := completing(listStrays, func(s api.Stray) string { return string(s.ID) })
	adopt := &cobra.Command{
		Use: "adopt STRAY... | --all", Short: "Take strays back as machines", ValidArgsFunction: ids,
		RunE: online(func(ctx context.Context, c *call) error {
			named, err := namedStrays(ctx, c)
			if err != nil {
				return err
			}
			adopted, err := c.AdoptStrays(ctx, named)
			if err != nil {
				return err
			}
			return c.result(adopted, func(p *show.Page, all []api.Stray) { p.Line("Adopted %s", show.Count(len(all), "machine")) })
		}),
	}
	adopt.Flags().Bool("all", false, "every stray that can be adopted")
	remove := &cobra.Command{
		Use: "delete STRAY", Short: "Delete a stray's server, snapshots and Node", Args: cobra.ExactArgs(1), ValidArgsFunction: ids,
		RunE: online(func(ctx context.Context, c *call) error {
			named, err := namedStrays(ctx, c)
			if err != nil {
				return err
			}
			if err := c.confirm(ctx, "Delete %s with its disk and snapshots, without draining it?", c.args[0]); err != nil {
				return err
			}
			deleted, err := c.DeleteStray(ctx, named[0])
			if err != nil {
				return err
			}
			return c.result(deleted, func(p *show.Page, s api.Stray) { p.Line("Stray %s deleted", s.ID) })
		}),
	}
	addYesFlag(remove)
	return group("strays", "Adopt or delete the machines that a restored coordinator has no record of", adopt, remove,
		viewing(&cobra.Command{Use: "list", Short: "List the strays", Args: cobra.NoArgs}, listStrays, straysPage))
}
