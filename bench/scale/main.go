// Command scale measures the coordinator and its interfaces in large clusters, up to Kubernetes' own limits.
//
// Two cores cannot carry a real API server of that size, so but for churn the cluster is a stand-in with no scheduler.
// The coordinators are real processes, and each agent has a connection of its own.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/command"
	"drover.dev/drover/pkg/transport"
	"drover.dev/drover/pkg/wake"
)

type bench struct {
	*labtest.Lab
	machines, podsEach, members int
	profiles                    string
	start                       time.Time
	api                         *transport.Transport
	// filled holds the machines that have their pods, and lastPod names a pod that runs.
	filled  map[api.MachineName]bool
	lastPod string
}

// restartAfter keeps a killed coordinator, which would have a host of its own, from reading the cluster on the same cores.
const restartAfter = 45 * time.Second

func main() {
	b := &bench{start: time.Now(), podsEach: 30, filled: map[api.MachineName]bool{}}
	var period time.Duration
	root := &cobra.Command{Use: "scale"}
	add := func(use, short string, members *int, run func(context.Context) error) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, _ []string) error {
			return labtest.With(cmd.Context(), remote.Options{Simulated: true, StandIn: use != "churn", Coordinators: *members, RestartAfter: restartAfter}, func(lab *labtest.Lab) (err error) {
				ctx, cancel := context.WithTimeout(cmd.Context(), 30*time.Minute+period)
				defer cancel()
				b.Lab = lab
				if b.api, err = transport.New(transport.Config{Servers: lab.Drover.Servers, CA: []byte(lab.Drover.CA), Token: lab.Drover.Token}); err != nil {
					return err
				}
				if _, err := remote.Inject.Call(ctx, lab.Lab, remote.Injection{Cloud: api.Hetzner, Faults: emulator.Faults{NoRateLimit: true}}); err != nil {
					return err
				}
				return run(ctx)
			})
		}}
		root.AddCommand(cmd)
		return cmd
	}
	add("width", "Time every feature at 10 and at 1,000 machines", new(1), b.width)
	add("churn", "Watch the coordinator while machines and pods come and go", new(1), func(ctx context.Context) error { return b.churn(ctx, period) }).
		Flags().DurationVar(&period, "for", time.Hour, "how long")
	flags := add("limits", "Measure the coordinator at 5,000 machines and 150,000 pods", &b.members, b.limits).Flags()
	flags.IntVar(&b.machines, "machines", 5000, "how many machines")
	flags.IntVar(&b.members, "members", 3, "how many coordinators; with one, there is no failover")
	root.PersistentFlags().StringVar(&b.profiles, "profiles", "", "a directory for the leader's profiles")
	os.Exit(command.Run(root))
}

func (b *bench) say(format string, args ...any) {
	fmt.Printf("%4.0f s  %s\n", time.Since(b.start).Seconds(), fmt.Sprintf(format, args...))
}

func (b *bench) limits(ctx context.Context) error {
	if err := b.favourCoordinators(ctx); err != nil {
		return err
	}
	for _, count := range []int{b.machines / 4, b.machines / 2, b.machines} {
		if err := b.trafficPerJoin(ctx, count); err != nil {
			return err
		}
	}
	if err := errors.Join(b.fill(ctx), b.idle(ctx)); err != nil || b.members == 1 {
		return err
	}
	err := b.failover(ctx)
	for round := 1; round < 3 && err == nil; round++ {
		// The member that was killed has to come back and read the cluster.
		wake.Sleep(ctx, restartAfter+time.Duration(b.machines)*12*time.Millisecond)
		err = b.failover(ctx)
	}
	return err
}

func (b *bench) editFleet(ctx context.Context, edit func(*api.FleetSpec)) error {
	fleet, err := b.Client.Fleet(ctx, api.FleetName(api.Hetzner))
	if err == nil {
		edit(&fleet.Spec)
		_, err = b.Client.ApplyFleet(ctx, fleet)
	}
	return err
}

// grow raises the Fleet's minimum, and waits for the machines.
func (b *bench) grow(ctx context.Context, count int) error {
	if err := b.editFleet(ctx, func(spec *api.FleetSpec) {
		spec.Size.Min, spec.InstanceTypes, spec.ScaleDown = &count, []api.InstanceType{"cx43"}, api.ScaleDown{}
	}); err != nil {
		return err
	}
	for ready, told := 0, time.Now(); ready < count; {
		if time.Since(told) > 30*time.Second {
			told = time.Now()
			b.say("%d machines are Ready", ready)
		}
		status, err := b.Client.Status(ctx)
		if ready = status.Machines[api.Ready]; !wake.Sleep(ctx, time.Second) {
			return errors.Join(fmt.Errorf("%d machines are Ready", ready), err)
		}
	}
	return nil
}
