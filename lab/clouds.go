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
	"drover.dev/drover/pkg/api"
)

func cloudCommands() []*cobra.Command {
	return []*cobra.Command{serversCommand(), reclaimCommand(), balancerCommand()}
}

func balancerCommand() *cobra.Command {
	var in remote.Balancing
	cmd := &cobra.Command{
		Use: "balancer CLOUD --port NODEPORT", Short: "Publish a cloud's load balancer, which is named lab, and print its URL", Args: cobra.ExactArgs(1),
		RunE: inLab(func(ctx context.Context, lab remote.Lab, args []string) error {
			in.Cloud = api.Provider(args[0])
			address, err := remote.Balance.Call(ctx, lab, in)
			if err == nil {
				fmt.Printf("http://%s\n", address)
			}
			return err
		}),
	}
	cmd.Flags().Uint16Var(&in.Port, "port", 0, "the port of the machines that it sends connections to")
	cobra.CheckErr(cmd.MarkFlagRequired("port"))
	return cmd
}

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
