package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/lab/remote"
)

func cloudCommands() []*cobra.Command { return []*cobra.Command{serversCommand(), reclaimCommand()} }

func reclaimCommand() *cobra.Command {
	var notice time.Duration
	cmd := &cobra.Command{
		Use: "reclaim NAME", Short: "Give a spot machine notice, and then take it away", Args: cobra.ExactArgs(1),
		RunE: inLab(func(ctx context.Context, lab remote.Lab, args []string) error {
			_, err := remote.Reclaim.Call(ctx, lab, remote.Reclamation{Name: args[0], Notice: notice})
			return err
		}),
	}
	cmd.Flags().DurationVar(&notice, "notice", remote.UsualNotice, "how long the machine has left")
	return cmd
}

func serversCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use: "servers", Short: "List what the clouds really hold", Args: cobra.NoArgs,
		RunE: inLab(func(ctx context.Context, lab remote.Lab, _ []string) error {
			servers, err := remote.Servers.Call(ctx, lab, remote.None{})
			if err != nil {
				return err
			}
			if output == "json" {
				return json.NewEncoder(os.Stdout).Encode(servers)
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			_, _ = fmt.Fprintln(table, "NAME\tCLOUD\tTYPE\tCAPACITY\tADDRESS\tCOST/HOUR")
			for _, s := range servers {
				_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", s.Name, s.Cloud, s.Type, s.CapacityType, s.Addresses.Public, s.HourlyCost)
			}
			return table.Flush()
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "table", "table or json")
	return cmd
}
