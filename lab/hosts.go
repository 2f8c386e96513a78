package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"drover.dev/drover/lab/remote"
)

func hostCommands() []*cobra.Command { return []*cobra.Command{hostCommand(), execCommand()} }

func hostCommand() *cobra.Command {
	var request remote.HostRequest
	cmd := &cobra.Command{
		Use: "host NAME", Short: "Boot a bare host, and print how to reach it over SSH", Args: cobra.ExactArgs(1),
		RunE: inLab(func(ctx context.Context, lab remote.Lab, args []string) error {
			request.Name = args[0]
			login, err := remote.StartHost.Call(ctx, lab, request)
			if err != nil {
				return err
			}
			return json.NewEncoder(os.Stdout).Encode(login)
		}),
	}
	cmd.Flags().BoolVar(&request.NAT, "nat", false, "put the host behind NAT")
	return cmd
}

func execCommand() *cobra.Command {
	return &cobra.Command{
		Use: "exec NAME -- COMMAND...", Short: "Run a command inside a real machine", Args: cobra.MinimumNArgs(2),
		RunE: inLab(func(ctx context.Context, lab remote.Lab, args []string) error {
			if !lab.Real() {
				return errors.New("no lab with real machines is running: start one as root with `drover-lab up`")
			}
			cmd := lab.Exec(ctx, args[0], args[1:]...)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
			err := cmd.Run()
			if exit, ok := errors.AsType[*exec.ExitError](err); ok {
				os.Exit(exit.ExitCode())
			}
			return err
		}),
	}
}
