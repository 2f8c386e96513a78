// Command planning measures the cost and the CPU time of Drover's plans, beside Karpenter's and a lower bound.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"drover.dev/drover/pkg/command"
)

type bench struct {
	data, karpenter string
	pools           []string
	seed, seeds     uint64
	only            *regexp.Regexp
	table           *tabwriter.Writer
	misses          int
}

func main() {
	b := &bench{table: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	var only string
	root := &cobra.Command{Use: "planning"}
	flags := root.PersistentFlags()
	flags.StringVar(&b.data, "data", "", "a directory with catalog/ and workloads/; without it, prices are made up")
	flags.StringVar(&b.karpenter, "karpenter", "", "the program built from bench/karpenter")
	flags.StringSliceVar(&b.pools, "pools", []string{"aws-modern"}, "the pools to race on")
	flags.Uint64Var(&b.seed, "seed", 101, "the first seed")
	flags.Uint64Var(&b.seeds, "seeds", 1, "how many seeds")
	flags.StringVar(&only, "only", "", "a regular expression for the rows to run")
	add := func(use, short string, run func(context.Context) error) {
		root.AddCommand(&cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if b.only, err = regexp.Compile(only); err != nil {
				return err
			}
			if err = errors.Join(run(cmd.Context()), b.table.Flush()); err == nil && b.misses > 0 {
				// Not an error, which would keep `make bench` from running the rest.
				fmt.Println("Targets missed:", b.misses)
			}
			return err
		}})
	}
	add("baseline", "Compare costs with those recorded in workloads/baseline.csv", func(context.Context) error { return b.baseline() })
	add("race", "Plan generated workloads beside Karpenter", b.race)
	add("live", "Time small batches in a large cluster", func(context.Context) error { return b.live() })
	add("moves", "Time the search for moves among 1,000 machines", b.moves)
	os.Exit(command.Run(root))
}

func (b *bench) row(format string, args ...any) {
	_, _ = fmt.Fprintf(b.table, format+"\n", args...) // Flush reports a failure
}

// target returns "" for a target that is met, and else counts the miss and returns its name.
func (b *bench) target(met bool, name string) string {
	if met {
		return ""
	}
	b.misses++
	return "[" + name + "]"
}

// near is the target on the distance from the lower bound.
func (b *bench) near(cost, bound float64, workload string) string {
	percent := 1.0
	if strings.HasPrefix(workload, "ragged") {
		percent = 5
	} else if workload == "alibaba-all" {
		percent = 2
	}
	return b.target(cost <= bound*(1+percent/100), fmt.Sprintf("%g%% over the bound", percent))
}

func over(cost, other float64) string { return fmt.Sprintf("%+.2f%%", 100*(cost/other-1)) }
