// Command versus runs Drover and Karpenter's real controllers in turn, each on a fresh control plane, with the same
// prices, simulated machines and workloads.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/bench/internal/inputs"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/catalog"
	"drover.dev/drover/pkg/command"
)

// bootTime is a minute at the trace's speed, and the least that Karpenter's provider can be given.
const bootTime = time.Second

// contender is an autoscaler that is running in a lab.
type contender interface {
	// machines returns what it has bought, as far as can be seen.
	machines(context.Context) ([]machine, error)
	pid(context.Context) (int, error)
	sound() error
	// patience is how long it may go without a move while it still has one to make.
	patience() time.Duration
}

type machine struct {
	name       string
	hourlyCost float64
	// created is when the cloud was called.
	created time.Time
}

// scenario is what every contender is put through.
type scenario struct {
	pool inputs.Pool
	// timers and tuned are Karpenter's flags: those that follow the scenario's speed, and those of its best tuning.
	timers, tuned []string
	// smallCPU is the most vCPUs of the machines that tuned Karpenter tries first.
	smallCPU int
	// idle is Drover's scaleDown.after and minAge.
	idle time.Duration
	run  func(context.Context, *heat) error
}

// heat is one contender's turn.
type heat struct {
	name string
	contender
	lab  *labtest.Lab
	pods *podWatch
}

func (h *heat) report(format string, args ...any) {
	fmt.Printf("%-16s %s\n", h.name, fmt.Sprintf(format, args...))
}

type bench struct {
	data       string
	contenders []string
	seed       uint64
	workload   string
	smallCPU   int
	idle       time.Duration
}

func main() {
	var b bench
	root := &cobra.Command{Use: "versus"}
	flags := root.PersistentFlags()
	flags.StringVar(&b.data, "data", "", "a directory with catalog/, workloads/ and traces/; without it, prices are made up")
	flags.StringSliceVar(&b.contenders, "contenders", []string{"drover", "karpenter", "karpenter-tuned"}, "who runs")
	flags.StringVar(&b.workload, "workload", "", "a file in workloads/, such as mix-1000-s1 (default: one made from the seed)")
	flags.Uint64Var(&b.seed, "seed", 201, "for the workload, and for which pods go")
	flags.IntVar(&b.smallCPU, "small-cpu", 16, "the most vCPUs of the machines that tuned Karpenter tries first")
	flags.DurationVar(&b.idle, "idle", 10*time.Minute, "Drover's scaleDown.after and minAge, before they are sped up as the trace is")
	add := func(use, short string, prepare func() (scenario, error)) {
		root.AddCommand(&cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := prepare()
			s.smallCPU, s.idle = b.smallCPU, b.idle/speed
			for _, name := range b.contenders {
				if err == nil {
					err = s.runFor(cmd.Context(), name)
				}
			}
			return err
		}})
	}
	add("lone", "Time a lone pod to its create call", b.lone)
	add("burst", "Apply 1,000 pods, and then remove half of them", b.burst)
	add("trace", "Replay arrivals and departures of Alibaba's GPU trace", b.trace)
	add("footprint", "Measure memory and CPU at 1,000 nodes and 30,000 pods", b.footprint)
	os.Exit(command.Run(root))
}

func (s scenario) runFor(ctx context.Context, name string) error {
	dir, err := os.MkdirTemp("", "versus")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	prices, err := os.Create(filepath.Join(dir, "prices.csv"))
	if err != nil {
		return err
	}
	if err := errors.Join(catalog.Write(prices, s.pool), prices.Close()); err != nil {
		return err
	}
	o := remote.Options{Simulated: true, Clouds: []api.Provider{s.pool[0].Provider}, Catalog: prices.Name(), BootTime: bootTime, NoFleets: name != "drover"}
	return labtest.With(ctx, o, func(lab *labtest.Lab) (err error) {
		ctx, stop := context.WithTimeout(ctx, time.Hour)
		defer stop()
		h := &heat{name: name, lab: lab}
		switch name {
		case "drover":
			h.contender, err = startDrover(ctx, lab, s)
		case "karpenter", "karpenter-tuned":
			h.contender, err = startKarpenter(ctx, lab, s, name != "karpenter")
		default:
			err = fmt.Errorf("there is no contender %q: use drover, karpenter or karpenter-tuned", name)
		}
		if err != nil {
			return err
		}
		if h.pods, err = watchPods(ctx, lab.Kube); err != nil {
			return err
		}
		return errors.Join(s.run(ctx, h), h.sound())
	})
}
