package main

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"drover.dev/drover/lab/remote"
)

func hostCommands() []*cobra.Command { return []*cobra.Command{execCommand()} }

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
