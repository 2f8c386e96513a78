//go:build real

package overlay_test

import (
	"fmt"
	"maps"
	"net/netip"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/agent/internal/overlay"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// idlePeer is one of many, with a public address in 198.19.0.0/16 at which nothing answers.
func idlePeer(i int) agentapi.Peer {
	key, _ := wgtypes.GenerateKey()
	high, low := byte(i/256), byte(i%256) //nolint:gosec // a few thousand
	return agentapi.Peer{
		Name: api.MachineName(fmt.Sprint("idle", i)), Key: api.WireGuardKey(key.String()), Public: true,
		OverlayIP: netip.AddrFrom4([4]byte{10, 208, 21 + high, low}), Endpoint: netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 19, high, low}), port),
	}
}

func cpuTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// The figures are the agent's side alone: wireguard-go is another process.
func BenchmarkFiveThousandPeers(b *testing.B) {
	const uplink = "ip link add eth0 up type veth; ip address add 198.18.0.1/32 dev eth0; ip route add default via 198.18.0.254 dev eth0 onlink"
	if out, err := exec.CommandContext(b.Context(), "sh", "-ec", uplink).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	key, _ := wgtypes.GeneratePrivateKey()
	cfg := overlay.Config{Key: key, Peers: map[api.MachineName]agentapi.Peer{}, Desired: &agentapi.Desired{
		OverlayIP: netip.MustParseAddr("10.208.0.1"),
		Network:   api.Network{Overlay: netip.MustParsePrefix("10.208.0.0/16"), Pods: netip.MustParsePrefix("10.244.0.0/16"), WireGuardPort: port},
	}}
	for i := range 5000 {
		peer := idlePeer(i)
		cfg.Peers[peer.Name] = peer
	}
	o := overlay.New(time.Second, startUserspace)
	apply := func(b *testing.B) {
		b.Helper()
		if _, err := o.Apply(b.Context(), cfg); err != nil {
			b.Fatal(err)
		}
	}
	apply(b)
	go o.Watch(b.Context(), func([]api.Path) {})
	measure := func(name string, change func(int)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			before := cpuTime()
			for i := 0; b.Loop(); i++ {
				change(i)
				apply(b)
				// Lets the watcher do what the change wakes it for.
				time.Sleep(100 * time.Millisecond)
			}
			b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "live-MiB")
		})
	}
	measure("recheck", func(int) {})
	measure("one-peer-replaced", func(i int) {
		cfg.Peers = maps.Clone(cfg.Peers)
		delete(cfg.Peers, idlePeer(i).Name)
		peer := idlePeer(5000 + i)
		cfg.Peers[peer.Name] = peer
	})
}
