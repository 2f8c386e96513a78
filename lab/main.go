// Command drover-lab is a local cloud for Drover's demo, tests and benchmarks.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"drover.dev/drover/lab/internal/world"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/bootscript"
	"drover.dev/drover/pkg/command"
)

func main() {
	root := &cobra.Command{
		Use: "drover-lab", Short: "Run a Kubernetes cluster, emulated clouds and Drover on this host",
		Long: "Run a Kubernetes cluster, emulated clouds and Drover on this host.\n\nDROVER_LAB_DIR names the lab's directory. With DROVER_LAB_KEEP set, a lab that fails to start is left running.",
	}
	root.AddCommand(upCommand(), demoCommand(), envCommand(), &cobra.Command{
		Use: "kill NAME|leader", Short: "Power off a machine, or kill -9 the leading coordinator", Args: cobra.ExactArgs(1),
		RunE: inLab(func(ctx context.Context, lab remote.Lab, args []string) error {
			_, err := remote.Kill.Call(ctx, lab, args[0])
			return err
		}),
	}, &cobra.Command{
		Use: "down", Short: "Stop the lab and remove all that it made", Args: cobra.NoArgs,
		RunE: inLab(func(ctx context.Context, lab remote.Lab, _ []string) error { return lab.Down(ctx) }),
	}, &cobra.Command{
		Use: "serve DIR", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return world.Serve(cmd.Context(), remote.Lab(args[0]), os.Stdout)
		},
	})
	root.AddCommand(hostCommands()...)
	root.AddCommand(cloudCommands()...)
	os.Exit(command.Run(root))
}

func inLab(run func(context.Context, remote.Lab, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		lab, err := remote.Default()
		if err != nil {
			return err
		}
		return run(cmd.Context(), lab, args)
	}
}

// locate finds Drover's programs beside this one, and its debs where `make deb` puts them.
func locate(o *remote.Options) error {
	self, err := os.Executable()
	o.Bin = filepath.Dir(self)
	o.Dist = filepath.Join(o.Bin, "..", "dist")
	if o.Catalog != "" && err == nil {
		o.Catalog, err = filepath.Abs(o.Catalog)
	}
	return err
}

func upCommand() *cobra.Command {
	var o remote.Options
	var clouds []string
	cmd := &cobra.Command{
		Use: "up", Short: "Start the lab, and return when it is ready", Args: cobra.NoArgs,
		RunE: inLab(func(ctx context.Context, lab remote.Lab, _ []string) error {
			for _, cloud := range clouds {
				o.Clouds = append(o.Clouds, api.Provider(cloud))
			}
			if o.Coordinators != 1 && !o.Simulated {
				return errors.New("a lab with real machines has one coordinator: pass --simulated with --coordinators")
			}
			if err := locate(&o); err != nil {
				return err
			}
			if _, err := lab.Up(ctx, o, os.Stderr); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "The lab is up. To use it:  eval \"$(%s env)\"\n", os.Args[0])
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.Simulated, "simulated", false, "simulate the machines, which needs no root")
	flags.StringSliceVar(&clouds, "cloud", []string{string(api.Hetzner)}, "the clouds to emulate")
	flags.StringVar(&o.Catalog, "catalog", "", "a CSV price list to sell instead of the lab's own")
	flags.IntVar(&o.Coordinators, "coordinators", 1, "how many coordinators to run")
	flags.BoolVar(&o.NoFleets, "no-fleets", false, "add the cloud accounts, but no Fleet")
	flags.BoolVar(&o.PrivateControlPlane, "private-control-plane", false, "give the control plane a private address only, as on AWS")
	flags.BoolVar(&o.Flannel, "flannel", false, "install Flannel before Drover")
	return cmd
}

func envCommand() *cobra.Command {
	return &cobra.Command{
		Use: "env", Short: "Print the exports with which drover and kubectl reach the lab", Args: cobra.NoArgs,
		RunE: inLab(func(ctx context.Context, lab remote.Lab, _ []string) error {
			info, err := remote.GetInfo.Call(ctx, lab, remote.None{})
			if err != nil {
				return err
			}
			for _, variable := range info.Environment() {
				name, value, _ := strings.Cut(variable, "=")
				fmt.Printf("export %s=%s\n", name, bootscript.Quote(value))
			}
			return nil
		}),
	}
}
