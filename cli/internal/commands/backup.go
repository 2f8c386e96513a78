package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func backupCommand() *cobra.Command {
	type saved struct {
		File  string `json:"file"`
		Bytes int    `json:"bytes"`
	}
	return &cobra.Command{
		Use: "backup FILE", Short: "Save all of the coordinator's records in one sealed file; - writes to standard output", Args: cobra.ExactArgs(1),
		RunE: online(func(ctx context.Context, c *call) error {
			file := c.args[0]
			data, err := c.Backup(ctx)
			if err != nil {
				return err
			}
			if file == "-" {
				_, err := c.cmd.OutOrStdout().Write(data)
				return err
			}
			if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a file: name one, or use - for standard output", file)
			}
			if err := renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(filepath.Dir(file))); err != nil {
				return err
			}
			return result(c, saved{File: file, Bytes: len(data)}, func(p *show.Page, s saved) {
				p.Line("Saved %s (%d bytes). It opens only with the coordinator's seal.key: keep a copy of that elsewhere.", s.File, s.Bytes)
			})
		}),
	}
}

func restoredPage(p *show.Page, r api.Restored) {
	p.Field("Backup of", r.Taken.Format(time.RFC3339))
	p.Field("Put back", cmp.Or(strings.Join(r.Changed, ", "), "nothing differs"))
	p.Field("Newer Fleets, kept", show.Join(r.NewerFleets))
	p.Field("Newer machines, kept", show.Join(r.NewerMachines))
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Put a backup's Fleets, settings and accounts back into the running cluster", Args: cobra.ExactArgs(1),
		Long: "Put a backup's Fleets, settings and accounts back into the running cluster. Nothing that was made since is taken away.\n\n" +
			"When the coordinators themselves are lost, use `drover-coordinator restore`.",
		RunE: online(func(ctx context.Context, c *call) error {
			file, err := os.ReadFile(c.args[0])
			if err != nil {
				return err
			}
			done, err := c.Restore(ctx, file, true)
			if err == nil && len(done.Changed) > 0 && !c.flag("dry-run") {
				if err = c.confirm(ctx, "Put back %s as of %s?", strings.Join(done.Changed, ", "), done.Taken.Format(time.RFC3339)); err == nil {
					done, err = c.Restore(ctx, file, false)
				}
			}
			if err != nil {
				return err
			}
			return result(c, done, restoredPage)
		}),
	}
	addYesFlag(cmd)
	cmd.Flags().Bool("dry-run", false, "say what would be put back, and change nothing")
	return cmd
}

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
			return result(c, adopted, func(p *show.Page, all []api.Stray) { p.Line("Adopted %s", show.Count(len(all), "machine")) })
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
			return result(c, deleted, func(p *show.Page, s api.Stray) { p.Line("Stray %s deleted", s.ID) })
		}),
	}
	addYesFlag(remove)
	return group("strays", "Adopt or delete the machines that a restored coordinator has no record of", adopt, remove,
		viewing(&cobra.Command{Use: "list", Short: "List the strays", Args: cobra.NoArgs}, listStrays, straysPage))
}
