package paths_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"drover.dev/drover/agent/internal/paths"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

var (
	network = api.Network{Overlay: netip.MustParsePrefix("10.208.0.0/16"), WireGuardPort: 51830}
	learned = netip.MustParseAddrPort("203.0.113.9:40123")
)

// device stands in for WireGuard and the network, a second at a time.
type device struct {
	paths.Table
	now     time.Time
	peers   []agentapi.Peer
	seen    map[api.WireGuardKey]paths.Seen
	answers func(paths.Probe) bool
	probes  []paths.Probe
	mtus    map[netip.Addr]int
}

// newDevice has public peers, of which the first is a relay and the second is behind NAT.
func newDevice(count int) *device {
	d := &device{Patience: time.Second, now: time.Unix(1e9, 0), seen: map[api.WireGuardKey]paths.Seen{}}
	d.answers = func(paths.Probe) bool { return true }
	byName, address := map[api.MachineName]agentapi.Peer{}, network.Overlay.Addr().Next()
	for i := range count {
		address = address.Next()
		peer := agentapi.Peer{
			Name: api.MachineName(fmt.Sprint(i)), Key: api.WireGuardKey(fmt.Sprint(i)), OverlayIP: address, Public: i != 1, Relay: i == 0,
			Endpoint:  netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 18, address.As4()[2], address.As4()[3]}), network.WireGuardPort),
			Addresses: []netip.Addr{netip.MustParseAddr("192.168.7.7"), netip.MustParseAddr("2001:db8::1")},
		}
		d.peers, byName[peer.Name] = append(d.peers, peer), peer
	}
	d.Set(paths.Host{Network: network, MTU: api.OverlayMTU, Subnets: []netip.Prefix{netip.MustParsePrefix("192.168.1.2/24")}}, byName)
	return d
}

// run lets time pass, with traffic to and from the relay and the busy peers.
func (d *device) run(seconds int, busy ...int) {
	for range seconds {
		d.now = d.now.Add(time.Second)
		for _, i := range append(busy, 0) {
			if seen := d.seen[d.peers[i].Key]; seen.Endpoint.IsValid() {
				d.seen[d.peers[i].Key] = paths.Seen{Endpoint: seen.Endpoint, Handshake: d.now, Rx: seen.Rx + 100, Tx: seen.Tx + 100}
			}
		}
		work := d.Step(d.now, d.seen)
		for address, move := range work.Moves {
			seen := d.seen[d.Peer(address).Key]
			seen.Endpoint = move.Endpoint
			d.seen[d.Peer(address).Key] = seen
		}
		for _, probe := range work.Probes {
			if d.answers(probe) {
				d.Answered(probe)
			}
		}
		d.probes, d.mtus = append(d.probes, work.Probes...), work.MTUs
	}
}

func (d *device) endpoint(i int) netip.AddrPort { return d.seen[d.peers[i].Key].Endpoint }

func TestAnIdleOverlayProbesOnlyItsRelays(t *testing.T) {
	d := newDevice(5000)
	d.run(60)
	for _, probe := range d.probes {
		if probe.To != d.peers[0].Endpoint {
			t.Fatalf("a probe goes to %s", probe.To)
		}
	}
	if len(d.probes) == 0 || len(d.probes) > 10 || len(d.Paths(d.now)) != 1 {
		t.Errorf("%d probes in a minute, and the paths %v", len(d.probes), d.Paths(d.now))
	}
}

func TestAnEndpointThatWorksIsKeptWhileThePeersAgentIsSilent(t *testing.T) {
	d := newDevice(2)
	d.answers = func(p paths.Probe) bool { return p.Peer == d.peers[0].OverlayIP }
	d.seen[d.peers[1].Key] = paths.Seen{Endpoint: learned, Handshake: d.now, Rx: 1, Tx: 1}
	for range 300 {
		if d.run(1, 1); d.endpoint(1) != learned || d.Paths(d.now)[0].State != api.Direct {
			t.Fatalf("the endpoint is %s, and the paths %v", d.endpoint(1), d.Paths(d.now))
		}
	}
}

func TestOneLostRoundChangesNothing(t *testing.T) {
	d := newDevice(3)
	d.run(5, 2)
	var lost uint64
	d.answers = func(p paths.Probe) bool {
		if lost == 0 && p.Peer == d.peers[2].OverlayIP {
			lost = p.Round
		}
		return p.Round != lost
	}
	for range 60 {
		if d.run(1, 2); d.endpoint(2) != d.peers[2].Endpoint || d.mtus[d.peers[2].OverlayIP] != 0 {
			t.Fatalf("the endpoint is %s, and the MTUs %v", d.endpoint(2), d.mtus)
		}
	}
	if lost == 0 {
		t.Error("a path in use is not probed")
	}
}

func TestAnIdlePeerBehindNATGoesBackToTheRelay(t *testing.T) {
	d := newDevice(2)
	d.answers = func(p paths.Probe) bool { return p.To != d.peers[1].Endpoint }
	d.run(5, 1)
	relayed := d.endpoint(1)
	if relayed.Addr() != d.peers[0].OverlayIP || d.mtus[d.peers[1].OverlayIP] != 1312 {
		t.Fatalf("at first the endpoint is %s, and the MTUs %v", relayed, d.mtus)
	}
	d.Called(d.peers[1].OverlayIP, learned)
	if d.run(3, 1); d.endpoint(1) != learned || len(d.mtus) != 0 {
		t.Fatalf("after the peer's probe the endpoint is %s, and the MTUs %v", d.endpoint(1), d.mtus)
	}
	if d.run(200); d.endpoint(1) != relayed {
		t.Errorf("after the NAT has forgotten it, the endpoint is %s", d.endpoint(1))
	}
	for _, probe := range d.probes {
		if probe.To.Addr() == d.peers[1].Addresses[0] || probe.To.Addr().Is6() {
			t.Fatalf("%s is tried, to which this host has no way", probe.To)
		}
	}
}

func TestTheMTUFollowsThePathDownAndUp(t *testing.T) {
	d := newDevice(3)
	for _, step := range []struct{ fits, want int }{{1340, 1328}, {1100, 1024}, {1440, 0}} {
		d.answers = func(p paths.Probe) bool { return p.MTU <= step.fits }
		if d.run(25, 2); d.mtus[d.peers[2].OverlayIP] != step.want {
			t.Errorf("where %d bytes fit, the MTUs are %v, want %d", step.fits, d.mtus, step.want)
		}
	}
}

func TestEachMachineHasARelayPortOfItsOwn(t *testing.T) {
	n, used := network, map[uint16]bool{1194: true}
	n.WireGuardPort = 1194
	for a := n.Overlay.Addr(); n.Overlay.Contains(a); a = a.Next() {
		port := paths.RelayPort(n, a)
		if used[port] && port != 0 {
			t.Fatalf("%s gets the port %d, which is taken", a, port)
		}
		used[port] = true
	}
	if len(used) < 64000 {
		t.Errorf("only %d machines have one", len(used))
	}
}
