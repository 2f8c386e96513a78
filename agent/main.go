// Command drover-agent joins a host to a cluster, and keeps it there.
package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"drover.dev/drover/agent/internal/converge"
	"drover.dev/drover/agent/internal/join"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/command"
)

func main() {
	root := &cobra.Command{Use: "drover-agent", Short: "Join this host to a Drover cluster, and keep it there"}
	root.AddCommand(joinCommand(), &cobra.Command{
		Use: "run", Short: "Converge on what the coordinator wants (drover-agent.service runs this)", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return converge.Run(cmd.Context(), state.DefaultDir) },
	})
	root.AddCommand(networkCommands()...)
	os.Exit(command.Run(root))
}

func joinCommand() *cobra.Command {
	var o join.Options
	cmd := &cobra.Command{
		Use: "join --server URL --ca-pin PIN", Short: "Enrol this host with a token from `drover tokens create`", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.Token == "" {
				o.Token = os.Getenv("DROVER_JOIN_TOKEN")
			}
			o.Token, o.Progress = strings.TrimSpace(o.Token), cmd.OutOrStdout()
			return join.Run(cmd.Context(), state.DefaultDir, o)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.Servers, "server", nil, "the coordinator's URLs")
	flags.StringVar(&o.Pin, "ca-pin", "", "SHA-256 of the coordinator's CA")
	flags.StringVar(&o.Token, "token", "", "the join token (default: $DROVER_JOIN_TOKEN, which other users cannot see)")
	flags.StringVar((*string)(&o.Name), "name", "", "the node's name (default: the token's, else the host name)")
	flags.BoolVar(&o.NoWait, "no-wait", false, "return once enrolled, without waiting for Ready")
	return cmd
}
