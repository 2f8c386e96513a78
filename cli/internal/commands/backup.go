package commands

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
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
			return c.result(saved{File: file, Bytes: len(data)}, func(p *show.Page, s saved) {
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
			return c.result(done, restoredPage)
		}),
	}
	addYesFlag(cmd)
	cmd.Flags().Bool("dry-run", false, "say what would be put back, and change nothing")
	return cmd
}
