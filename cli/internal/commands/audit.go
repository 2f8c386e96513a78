package commands

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "audit", Short: "Show who changed what, newest first", Args: cobra.NoArgs}
	token, limit := cmd.Flags().String("token", "", "only what the token with this `name` changed"), cmd.Flags().Int("limit", 100, "how many entries to show")
	return viewing(cmd, func(ctx context.Context, c *call) ([]api.AuditEntry, error) {
		return c.Audit(ctx, api.AccessTokenName(*token), *limit)
	}, func(p *show.Page, entries []api.AuditEntry) {
		p.Row("TIME", "TOKEN", "FROM", "REQUEST", "STATUS", "CHANGED")
		for _, e := range entries {
			status := ""
			if e.Status != 0 {
				status = strconv.Itoa(e.Status)
			}
			p.Row(e.At.Format(time.RFC3339), string(e.Token), e.From, e.Method+" "+e.Path, status, strings.Join(e.Changed, " "))
		}
	})
}
