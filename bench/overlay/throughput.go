package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"drover.dev/drover/lab/labtest"
)

// setUp gives two bare hosts a tunnel by hand.
const setUp = `drover-lab host hand1; drover-lab host hand2
for host in a b hand1 hand2; do drover-lab exec $host -- sh -c 'cat >/root/bench; chmod +x /root/bench' <'%s'; done
for n in 1 2; do drover-lab exec hand$n -- sh -ec "systemd-run /root/bench tunnel $n hand$((3 - n)).lab.test
	until ip address add 10.250.0.$n/24 dev wg0; do sleep 0.1; done; ip link set wg0 up"; done
for host in b hand2; do drover-lab exec $host -- systemd-run /root/bench sink; done
sleep 6`

func throughput(ctx context.Context, lab *labtest.Lab, rounds int) error {
	self, selfErr := os.Executable()
	b, machineErr := lab.Client.Machine(ctx, "b")
	_, hostsErr := lab.Try(fmt.Sprintf(setUp, self), "")
	if err := errors.Join(selfErr, machineErr, hostsErr); err != nil {
		return err
	}
	if _, err := lab.Try("drover-lab exec a -- systemctl is-active drover-wireguard", ""); err != nil {
		fmt.Println("The overlay uses this kernel's WireGuard, and the baseline is wireguard-go, so what follows compares those two.")
	}
	pairs := []struct {
		what, from, to string
		rates          []float64
	}{
		{what: "the overlay", from: "a", to: b.OverlayIP.String()},
		{what: "WireGuard by hand", from: "hand1", to: "10.250.0.2"},
	}
	for round := range rounds {
		for i := range pairs {
			// Each goes first in turn.
			pair := &pairs[(round+i)%len(pairs)]
			out, err := lab.Try(fmt.Sprintf("drover-lab exec %s -- /root/bench send %s", pair.from, pair.to), "")
			rate, parseErr := strconv.ParseFloat(out, 64)
			if err := errors.Join(err, parseErr); err != nil {
				return err
			}
			pair.rates = append(pair.rates, rate)
		}
	}
	for _, pair := range pairs {
		slices.Sort(pair.rates)
		fmt.Printf("%-20s median %5.0f Mbit/s  range %.0f to %.0f  (%d runs)\n", pair.what, pair.rates[rounds/2], pair.rates[0], pair.rates[rounds-1], rounds)
	}
	fmt.Printf("the overlay carries %.2f times as much\n", pairs[0].rates[rounds/2]/pairs[1].rates[rounds/2])
	return nil
}
