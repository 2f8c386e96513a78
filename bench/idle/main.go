// Command idle measures the memory and CPU of an agent that has nothing to do, on a real machine of the lab.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/bootscript"
	"drover.dev/drover/pkg/command"
	"drover.dev/drover/pkg/sshjoin"
	"drover.dev/drover/pkg/wake"
)

const (
	hostName = "idle"
	// usage prints the agent's resident and anonymous KiB, and the ticks of CPU that it and its children have used.
	usage = `cd /proc/$(systemctl show --value -p MainPID drover-agent)
awk '/^(VmRSS|RssAnon)/ {printf "%d ", $2}' status; awk '{print $14 + $15 + $16 + $17}' stat`
	tick = 10 * time.Millisecond
)

func main() {
	var period time.Duration
	root := &cobra.Command{Use: "idle", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return labtest.With(cmd.Context(), remote.Options{NoFleets: true}, func(lab *labtest.Lab) error { return measure(cmd.Context(), lab, period) })
	}}
	root.Flags().DurationVar(&period, "for", 2*time.Minute, "how long to watch")
	os.Exit(command.Run(root))
}

type sample struct {
	residentKiB, anonymousKiB, ticks float64
}

func look(ctx context.Context, lab *labtest.Lab) (s sample, err error) {
	out, err := lab.Exec(ctx, hostName, "sh", "-ec", usage).Output()
	if err == nil {
		_, err = fmt.Sscan(string(out), &s.residentKiB, &s.anonymousKiB, &s.ticks)
	}
	return s, err
}

func measure(ctx context.Context, lab *labtest.Lab, period time.Duration) error {
	invitation, err := lab.Client.CreateJoinToken(ctx, api.JoinTokenSpec{})
	if err != nil {
		return err
	}
	if _, err := remote.StartHost.Call(ctx, lab.Lab, remote.HostRequest{Name: hostName, UserData: bootscript.For(invitation)}); err != nil {
		return err
	}
	// The join may outlast cloud-init.
	if _, err := lab.Try("kubectl wait --for create --timeout 2m node/"+hostName, ""); err != nil {
		return err
	}
	if _, err := sshjoin.AwaitReady(ctx, lab.Client, api.Machine{Name: hostName}, nil); err != nil {
		return err
	}
	first, err := look(ctx, lab)
	start, last, most := time.Now(), first, first
	for err == nil && time.Since(start) < period && wake.Sleep(ctx, 5*time.Second) {
		if last, err = look(ctx, lab); last.residentKiB > most.residentKiB {
			most = last
		}
	}
	if err != nil {
		return err
	}
	fmt.Printf("resident: at most %.1f MiB, %.1f of it anonymous; at the end %.1f MiB (target: under 40)\n", most.residentKiB/1024, most.anonymousKiB/1024, last.residentKiB/1024)
	fmt.Printf("CPU: %.2f%% of a core over %s (target: under 1%%)\n", 100*(last.ticks-first.ticks)*tick.Seconds()/time.Since(start).Seconds(), period)
	return ctx.Err()
}
