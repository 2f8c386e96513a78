// Command overlay measures the overlay between real lab machines: its throughput beside WireGuard set up by hand, how
// soon a new peer is reachable, and what is lost while agents restart.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/command"
)

func main() {
	var rounds int
	root := &cobra.Command{Use: "overlay", RunE: func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		return labtest.With(ctx, remote.Options{NoFleets: true}, func(lab *labtest.Lab) error {
			if err := newPeers(ctx, lab, "a", "b", "c"); err != nil {
				return err
			}
			return errors.Join(restart(ctx, lab), throughput(ctx, lab, rounds))
		})
	}}
	root.Flags().IntVar(&rounds, "rounds", 9, "how often to measure the throughput")
	root.AddCommand(insideCommands()...)
	os.Exit(command.Run(root))
}

var firstReply = regexp.MustCompile(`\[([\d.]+)\] \d+ bytes from`)

// newPeers has each host's predecessor ping the address that it will get, from before it enrols.
func newPeers(ctx context.Context, lab *labtest.Lab, names ...api.MachineName) error {
	last, err := lab.Client.Machine(ctx, "control-plane")
	for _, name := range names {
		if err != nil {
			return err
		}
		pinged, from := make(chan string, 1), last
		go func() {
			out, _ := lab.Try(fmt.Sprintf("drover-lab exec %s -- sh -c 'ping -D -i 0.01 -w 120 %s 2>&1 | grep -m 1 \"bytes from\"'", from.Name, from.OverlayIP.Next()), "")
			pinged <- out
		}()
		if err := lab.JoinHost(string(name), ""); err != nil {
			return err
		}
		reply := firstReply.FindStringSubmatch(<-pinged)
		if reply == nil {
			return fmt.Errorf("%s never answered", name)
		}
		seconds, _ := strconv.ParseFloat(reply[1], 64)
		last, err = lab.Client.Machine(ctx, name)
		fmt.Printf("%s answers %s %s after enrolling\n", name, from.Name, time.UnixMicro(int64(seconds*1e6)).Sub(last.Enrolment.At).Round(time.Millisecond))
	}
	return err
}

func restart(ctx context.Context, lab *labtest.Lab) error {
	b, err := lab.Client.Machine(ctx, "b")
	if err != nil {
		return err
	}
	out, err := lab.Try(fmt.Sprintf(`drover-lab exec a -- ping -q -i 0.002 -c 4000 -W 1 %s | grep transmitted &
sleep 1
for host in a b; do drover-lab exec $host -- sh -ec 'systemctl restart drover-agent; systemctl kill --signal KILL drover-agent'; done
kill -0 $!
wait $!`, b.OverlayIP), "")
	fmt.Println("while both agents are restarted, and then killed:", out)
	return err
}
