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

// setUp gives two pairs of hosts a tunnel by hand. On c and d it first takes away all that is Drover's, which leaves the
// packet rules of the kubelet and kube-proxy: every node has those, whatever its network.
const setUp = `drover-lab host bare1; drover-lab host bare2
for host in c d; do drover-lab exec $host -- timeout 60 sh -ec 'until nft list table ip kube-proxy | grep -q dnat; do sleep 0.2; done; drover-agent stop'; done
for host in a b c d bare1 bare2; do drover-lab exec $host -- sh -c 'cat >/root/bench; chmod +x /root/bench' <'%s'; done
tunnel() { drover-lab exec $2 -- sh -ec "systemd-run /root/bench tunnel $1 $3.lab.test
	until ip address add 10.250.0.$1/24 dev wg0; do sleep 0.1; done; ip link set wg0 up"; }
tunnel 1 bare1 bare2; tunnel 2 bare2 bare1; tunnel 1 c d; tunnel 2 d c
for host in b d bare2; do drover-lab exec $host -- systemd-run /root/bench sink; done
sleep 6`

func throughput(ctx context.Context, lab *labtest.Lab, rounds int) error {
	self, selfErr := os.Executable()
	b, machineErr := lab.Client.Machine(ctx, "b")
	_, hostsErr := lab.Try(fmt.Sprintf(setUp, self), "")
	if err := errors.Join(selfErr, machineErr, hostsErr); err != nil {
		return err
	}
	if _, err := lab.Try("drover-lab exec a -- systemctl is-active drover-wireguard", ""); err != nil {
		fmt.Println("The overlay uses this kernel's WireGuard, and the baselines are wireguard-go, so what follows compares those two.")
	}
	pairs := []struct {
		what, from, to string
		rates          []float64
	}{
		{what: "the overlay", from: "a", to: b.OverlayIP.String()},
		{what: "by hand, on bare hosts", from: "bare1", to: "10.250.0.2"},
		{what: "by hand, under Kubernetes' rules", from: "c", to: "10.250.0.2"},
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
		median := pair.rates[rounds/2]
		fmt.Printf("%-33s median %5.0f Mbit/s  range %.0f to %.0f  (%d runs)  the overlay carries %.2f times that\n",
			pair.what, median, pair.rates[0], pair.rates[rounds-1], rounds, pairs[0].rates[rounds/2]/median)
	}
	return nil
}
