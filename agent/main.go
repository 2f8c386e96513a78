// Command drover-agent joins a host to a cluster, and keeps it there.
package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"drover.dev/drover/agent/internal/converge"
	"drover.dev/drover/agent/internal/join"
	"drover.dev/drover/agent/internal/preflight"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/command"
)

func main() {
	root := &cobra.Command{Use: "drover-agent", Short: "Join this host to a Drover cluster, and keep it there"}
	root.AddCommand(joinCommand(), &cobra.Command{
		Use: "run", Short: "Converge on what the coordinator wants (drover-agent.service runs this)", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return converge.Run(cmd.Context(), state.DefaultDir) },
	})
	root.AddCommand(slices.Concat(statusCommands(), leaveCommands(), networkCommands())...)
	os.Exit(command.Run(root))
}

func asRoot(run func(*cobra.Command) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if os.Geteuid() != 0 {
			return errors.New("this needs root: run it with sudo")
		}
		return run(cmd)
	}
}

func joinCommand() *cobra.Command {
	var o join.Options
	var skip []string
	cmd := &cobra.Command{
		Use: "join --server URL --ca-pin PIN", Short: "Enrol this host with a token from `drover tokens create`", Args: cobra.NoArgs,
		RunE: asRoot(func(cmd *cobra.Command) error {
			for _, check := range skip {
				o.Skip = append(o.Skip, preflight.Check(check))
			}
			if o.Token == "" {
				o.Token = os.Getenv("DROVER_JOIN_TOKEN")
			}
			o.Token, o.Progress = strings.TrimSpace(o.Token), cmd.OutOrStdout()
			return join.Run(cmd.Context(), state.DefaultDir, o)
		}),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.Servers, "server", nil, "the coordinator's URLs")
	flags.StringVar(&o.Pin, "ca-pin", "", "SHA-256 of the coordinator's CA")
	flags.StringVar(&o.Token, "token", "", "the join token (default: $DROVER_JOIN_TOKEN, which other users cannot see)")
	flags.StringVar((*string)(&o.Name), "name", "", "the node's name (default: the token's, else the host name)")
	flags.StringSliceVar(&skip, "skip-check", nil, "checks to overrule: os, cgroups, swap, ports, clock or addresses")
	flags.BoolVar(&o.CheckOnly, "check", false, "check the token and the host, and change nothing")
	flags.BoolVar(&o.NoWait, "no-wait", false, "return once enrolled, without waiting for Ready")
	return cmd
}
