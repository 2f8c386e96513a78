package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"drover.dev/drover/lab/internal/demo"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

const explore = `
The lab stays up until Ctrl-C. To explore it from another terminal:

  eval "$(%s env)"
  kubectl scale deployment web --replicas 5
  drover machines list --watch

The dashboard, whose certificate your browser will not know:

  %s/#token=%s
`

func demoCommand() *cobra.Command {
	o := remote.Options{Clouds: []api.Provider{api.Hetzner}, Coordinators: 1, NoFleets: true}
	var exit bool
	cmd := &cobra.Command{
		Use: "demo", Short: "Start the lab, and show a workload get its machines and give them back", Args: cobra.NoArgs,
		RunE: inLab(func(ctx context.Context, lab remote.Lab, _ []string) (err error) {
			if os.Geteuid() != 0 && !o.Simulated {
				fmt.Println("Not running as root, so the machines are simulated. As root, it boots real ones.")
				o.Simulated = true
			}
			if err := locate(&o); err != nil {
				return err
			}
			demo.Heading(os.Stdout, 1, "A cluster with no workers gets a coordinator, a Fleet and a Deployment")
			info, err := lab.Up(ctx, o, os.Stdout)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, lab.Down(context.WithoutCancel(ctx))) }()
			if err := demo.Play(ctx, lab, info, os.Stdout); err != nil || exit {
				return err
			}
			fmt.Printf(explore, os.Args[0], info.Drover.Servers[0], info.Drover.Token)
			<-ctx.Done()
			fmt.Println("\nTaking the lab down")
			return nil
		}),
	}
	cmd.Flags().BoolVar(&o.Simulated, "simulated", false, "simulate the machines, even as root")
	cmd.Flags().BoolVar(&exit, "exit", false, "take the lab down at the end, instead of waiting for Ctrl-C")
	return cmd
}
