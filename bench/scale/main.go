// Command scale holds the coordinator to Kubernetes' own limits: 5,000 machines and 150,000 pods.
//
// Two cores cannot carry a real API server of that size, so the cluster is a stand-in with no scheduler. The
// coordinators are real processes, and each agent has a connection of its own.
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
	"drover.dev/drover/pkg/wake"
)

type bench struct {
	*labtest.Lab
	machines, podsEach, members int
	profiles                    string
	start                       time.Time
}

func main() {
	b := &bench{start: time.Now()}
	root := &cobra.Command{Use: "scale", RunE: func(cmd *cobra.Command, _ []string) error {
		return labtest.With(cmd.Context(), remote.Options{Simulated: true, StandIn: true, Coordinators: b.members}, func(lab *labtest.Lab) error {
			b.Lab = lab
			ctx, cancel := context.WithTimeout(cmd.Context(), 30*time.Minute)
			defer cancel()
			return b.run(ctx)
		})
	}}
	root.Flags().IntVar(&b.machines, "machines", 5000, "how many machines")
	root.Flags().IntVar(&b.podsEach, "pods-each", 30, "how many pods on each")
	root.Flags().IntVar(&b.members, "members", 3, "how many coordinators; with one, it is restarted where a leader would be replaced")
	root.Flags().StringVar(&b.profiles, "profiles", "", "a directory for the leader's profiles")
	os.Exit(command.Run(root))
}

func (b *bench) say(format string, args ...any) {
	fmt.Printf("%4.0f s  %s\n", time.Since(b.start).Seconds(), fmt.Sprintf(format, args...))
}

func (b *bench) run(ctx context.Context) error {
	if _, err := remote.Inject.Call(ctx, b.Lab.Lab, remote.Injection{Cloud: api.Hetzner, Faults: emulator.Faults{NoRateLimit: true}}); err != nil {
		return err
	}
	for _, count := range []int{b.machines / 4, b.machines / 2, b.machines} {
		if err := b.trafficPerJoin(ctx, count); err != nil {
			return err
		}
	}
	for _, step := range []func(context.Context) error{b.fill, b.idle, b.failover} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// grow raises the Fleet's minimum, and waits for the machines.
func (b *bench) grow(ctx context.Context, count int) error {
	fleet, err := b.Client.Fleet(ctx, api.FleetName(api.Hetzner))
	if err != nil {
		return err
	}
	fleet.Spec.Size.Min, fleet.Spec.InstanceTypes, fleet.Spec.ScaleDown = &count, []api.InstanceType{"cx43"}, api.ScaleDown{}
	if _, err := b.Client.ApplyFleet(ctx, fleet); err != nil {
		return err
	}
	for ready := 0; ready < count; {
		status, err := b.Client.Status(ctx)
		if ready = status.Machines[api.Ready]; !wake.Sleep(ctx, time.Second) {
			return errors.Join(fmt.Errorf("%d machines are Ready", ready), err)
		}
	}
	return nil
}
