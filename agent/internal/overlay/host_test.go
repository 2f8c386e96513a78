//go:build real

package overlay_test

import (
	"net/netip"
	"testing"

	"drover.dev/drover/pkg/api"
)

const routing = "ip -4 route show table all; ip rule; nft list ruleset; iptables -S"

func TestWipedRoutesComeBackAndOthersStay(t *testing.T) {
	w := newWorld(t)
	plane, worker := w.add("plane"), w.add("worker")
	apiServer, dns := plane.echo(plane.own), plane.addPod()
	plane.Tunnelled = []netip.AddrPort{apiServer}
	w.tell()
	worker.sh("ip route add 203.0.113.0/24 dev eth0; ip route add 10.99.0.0/24 dev drover0; ip rule add to 203.0.113.0/24 table 7; nft add table ip theirs")
	const list = "{ ip -4 route show table all; ip rule; nft list table ip drover; nft list tables; } | sort"
	before := worker.sh(list)
	worker.sh("ip route flush proto 83 table all; ip rule delete priority 32700; nft flush table ip drover")
	worker.cannotReach(dns.echo(dns.address))
	w.tell()
	if after := worker.sh(list); after != before {
		t.Errorf("before the wipe:\n%s\nafter the repair:\n%s", before, after)
	}
	worker.transfer(dns.echo(dns.address), 1000)
	worker.transfer(apiServer, 1000)

	for _, harm := range []string{"ip route flush dev drover0 table all", "ip address flush drover0", "ip link set drover0 down", "ip link delete drover0"} {
		worker.sh("%s", harm)
		w.tell()
		worker.transfer(dns.echo(dns.address), 1000)
	}
}

func TestRemoveLeavesTheHostAsItWas(t *testing.T) {
	w := newWorld(t)
	plane, worker := w.add("plane"), w.add("worker")
	plane.Tunnelled = []netip.AddrPort{plane.echo(plane.own)}
	worker.addPod()
	worker.sh("iptables -P FORWARD DROP")
	before := worker.sh(routing)
	w.tell()
	worker.killAgent()
	for range 2 {
		worker.sh(`"$0" -role=remove`)
		if after := worker.sh(routing); after != before {
			t.Fatalf("before:\n%s\nafter:\n%s", before, after)
		}
	}
}

func TestARevokedPeerIsCutOffAtOnce(t *testing.T) {
	w := newWorld(t)
	a, revoked := w.add("a"), w.add("revoked")
	w.tell()
	server := a.echo(a.OverlayIP)
	revoked.transfer(server, 1000)
	w.hosts = w.hosts[:1]
	w.tell()
	revoked.cannotReach(server)
}

func TestAStreamOutlivesNewKeysOnBothSides(t *testing.T) {
	w := newWorld(t)
	cloud, office := w.add("cloud"), w.addBehindNAT("office", ":40123")
	w.tell()
	stillFlows := office.stream(cloud.echo(cloud.OverlayIP))
	cloud.awaitPath(office, direct(netip.AddrPortFrom(office.public, 40123), api.OverlayMTU))
	for _, h := range w.hosts {
		h.newKey()
		w.tell()
		stillFlows()
	}
}

func TestForwardingBesideDocker(t *testing.T) {
	w := newWorld(t)
	a, b := w.add("a"), w.add("b")
	near, far := a.addPod(), b.addPod()
	neighbour := w.connect("neighbour", "198.18.0.%d")
	w.hosts = w.hosts[:2]
	nearServer, farServer, website := near.echo(near.address), far.echo(far.address), neighbour.echo(neighbour.own)
	for _, h := range w.hosts {
		h.sh("iptables -P FORWARD DROP")
	}
	// A host port, and a NodePort whose pod is on another node.
	a.sh("iptables -t nat -A PREROUTING -p tcp --dport 80 -j DNAT --to %s; iptables -t nat -A PREROUTING -p tcp --dport 30080 -j DNAT --to %s", nearServer, farServer)
	w.tell()
	w.tell()
	near.transfer(farServer, 1<<20)
	near.transfer(website, 1<<20)
	neighbour.transfer(netip.AddrPortFrom(a.own, 80), 1<<20)
	neighbour.transfer(netip.AddrPortFrom(a.own, 30080), 1<<20)
	if jumps := a.sh("iptables -S FORWARD"); jumps != "-P FORWARD DROP\n-A FORWARD -j DROVER-FORWARD" {
		t.Errorf("FORWARD holds:\n%s", jumps)
	}

	// Nor does a host without that policy let its neighbours into the overlay.
	a.sh("iptables -P FORWARD ACCEPT")
	w.router.sh("ip route add %s via %s dev %s onlink", w.network.Pods, a.own, a.name)
	neighbour.cannotReach(farServer)
}
