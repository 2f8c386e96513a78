package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"drover.dev/drover/agent/internal/health"
	"drover.dev/drover/agent/internal/state"
)

func statusCommands() []*cobra.Command {
	return []*cobra.Command{
		lookCommand("status", "Show how this machine is, also with the coordinator down", false),
		lookCommand("doctor", "Check this machine and its host, and give the fix for each problem", true),
	}
}

func lookCommand(use, short string, doctor bool) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: asRoot(func(cmd *cobra.Command) error {
			if output != "table" && output != "json" {
				return fmt.Errorf("%q is not an output format: use table or json", output)
			}
			status, err := health.Look(cmd.Context(), state.DefaultDir, doctor)
			if err != nil {
				return err
			}
			if output == "json" {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(status)
			} else {
				err = printStatus(cmd.OutOrStdout(), status, doctor)
			}
			if doctor && slices.ContainsFunc(status.Parts, func(p health.Part) bool { return p.Fix != "" }) {
				return errors.New("there are problems to fix")
			}
			return err
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "table", "table or json")
	return cmd
}

func printStatus(out io.Writer, status health.Status, fixes bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "Machine %s, last told that it is %s\n", status.Name, status.Phase)
	for _, part := range status.Parts {
		verdict := "ok"
		if part.Fix != "" {
			verdict = "PROBLEM"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", part.Name, verdict, part.State)
		if fixes && part.Fix != "" {
			_, _ = fmt.Fprintf(table, "\t\tFix: %s\n", part.Fix)
		}
	}
	return table.Flush()
}
