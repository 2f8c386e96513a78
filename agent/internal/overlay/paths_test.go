//go:build real

package overlay_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func TestMixedMTUsAndAPathThatDropsLargePackets(t *testing.T) {
	w := newWorld(t)
	var pods []pod
	for _, mtu := range []int{9001, 1500, 1460} {
		h := w.add(api.MachineName(fmt.Sprint("mtu", mtu)))
		h.sh("ip link set eth0 mtu %d", mtu)
		w.router.sh("ip link set %s mtu %d", h.name, mtu)
		pods = append(pods, h.addPod())
	}
	w.tell()
	for i, from := range pods {
		to := pods[(i+1)%len(pods)]
		from.transfer(to.echo(to.address), 10<<20)
	}
	a, b, c := w.hosts[0], w.hosts[1], w.hosts[2]
	a.awaitPath(b, direct(b.Endpoint, api.OverlayMTU))

	w.router.sh("nft 'add rule ip t forward iifname { %[1]s, %[2]s } oifname { %[1]s, %[2]s } ip length > 1400 drop'", a.name, b.name)
	a.awaitPath(b, direct(b.Endpoint, 1328))
	b.awaitPath(a, direct(a.Endpoint, 1328))
	// With no ICMP to tell the pods, only the clamped MSS makes it fit.
	for _, p := range pods {
		p.sh("nft 'table ip t { chain in { type filter hook input priority 0; meta l4proto icmp drop; }; }'")
	}
	for _, h := range []*host{a, b} {
		// A batch of segments would meet the router's rule as one long packet.
		h.sh("ip link set eth0 gso_max_segs 1")
	}
	pods[0].transfer(pods[1].echo(pods[1].address), 10<<20)
	a.transfer(b.echo(b.OverlayIP), 1<<20)
	a.awaitPath(c, direct(c.Endpoint, api.OverlayMTU))
}

func TestALearnedEndpointIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	cloud, office := w.add("cloud"), w.addBehindNAT("office", ":40123")
	w.tell()
	stillFlows := office.stream(cloud.echo(cloud.OverlayIP))
	learned := direct(netip.AddrPortFrom(office.public, 40123), api.OverlayMTU)
	cloud.awaitPath(office, learned)
	// Nothing may be sent to the port that was advertised in place of the tunnel's packets.
	w.router.sh("nft add counter ip t wrong; nft insert rule ip t forward ip daddr %s udp dport %d @th,72,24 0 counter name wrong", office.public, port)
	for round := range 12 {
		switch round {
		case 10:
			w.add("new")
		case 11:
			cloud.killAgent()
		}
		w.tell()
		stillFlows()
		cloud.awaitPath(office, learned)
	}
	w.router.sh("nft list counter ip t wrong | grep 'packets 0 '")
}

func TestTwoHostsBehindNATTalkThroughARelay(t *testing.T) {
	w := newWorld(t)
	first, second := w.add("first"), w.add("second")
	a, b := w.addBehindNAT("a", " fully-random"), w.addBehindNAT("b", " fully-random")
	from, to := a.addPod(), b.addPod()
	server := to.echo(to.address)
	w.tell()
	from.cannotReach(server)
	a.awaitPath(b, api.Path{State: api.Down})

	first.Relay = true
	w.tell()
	stillFlows := from.stream(server)
	a.awaitPath(b, through(first))
	b.awaitPath(a, through(first))
	from.transfer(server, 2<<20)

	// The kernel relays, so it goes on without the relay's agent.
	first.killAgent()
	stillFlows()

	second.Relay = true
	w.tell()
	first.sh("ip link set eth0 down")
	a.awaitPath(b, through(second))
	stillFlows()

	second.sh("ip link set eth0 down")
	a.awaitPath(b, api.Path{State: api.Down})
}

func TestAPathThatStartsThroughARelayBecomesDirect(t *testing.T) {
	w := newWorld(t)
	relay, cloud, office := w.add("relay"), w.add("cloud"), w.addBehindNAT("office", ":40123")
	relay.Relay = true
	w.tell()
	stillFlows := cloud.stream(office.echo(office.OverlayIP))
	cloud.awaitPath(office, direct(netip.AddrPortFrom(office.public, 40123), api.OverlayMTU))

	w.router.sh("nft 'insert rule ip t forward iifname { %[1]s, %[2]s } oifname { %[1]s, %[2]s } drop'", cloud.name, office.name)
	cloud.awaitPath(office, through(relay))
	stillFlows()
}

func TestTwoFirewallsAreOpenedFromBothSides(t *testing.T) {
	w := newWorld(t)
	relay, a, b := w.add("relay"), w.add("a"), w.add("b")
	relay.Relay, a.Public, b.Public = true, false, false
	for _, h := range []*host{a, b} {
		h.sh("nft 'table ip t { chain in { type filter hook input priority 0; iifname eth0 ct state new drop; }; }'")
	}
	w.tell()
	stillFlows := a.stream(b.echo(b.OverlayIP))
	a.awaitPath(b, direct(b.Endpoint, api.OverlayMTU))
	stillFlows()
}

func TestThePrivateAddressIsPreferredWithinOneSite(t *testing.T) {
	w := newWorld(t)
	for i, site := range []agentapi.Site{"frankfurt", "frankfurt", "helsinki"} {
		h, private := w.add(api.MachineName(fmt.Sprint(site, i))), netip.MustParseAddr(fmt.Sprint("172.31.0.", i+1))
		h.Sites, h.Addresses = []agentapi.Site{site}, []netip.Addr{private}
		h.sh("ip address add %s/32 dev eth0", private)
		w.router.sh("ip route add %s dev %s", private, h.name)
	}
	a, b, far := w.hosts[0], w.hosts[1], w.hosts[2]
	w.tell()
	a.stream(b.echo(b.OverlayIP))
	a.stream(far.echo(far.OverlayIP))
	a.awaitPath(b, direct(netip.AddrPortFrom(b.Addresses[0], port), api.OverlayMTU))
	a.awaitPath(far, direct(far.Endpoint, api.OverlayMTU))
}

func TestIPv6CarriesWhatIPv4Cannot(t *testing.T) {
	w := newWorld(t)
	for i, name := range []api.MachineName{"a", "b"} {
		h, address := w.addBehindNAT(name, " fully-random"), netip.MustParseAddr(fmt.Sprintf("2001:db8:%d::2", i+1))
		h.Addresses = append(h.Addresses, address)
		w.router.sh("ip address add %s/64 dev %s nodad", address.Prev(), h.name)
		h.sh("ip address add %s/64 dev eth0 nodad; ip -6 route add default via %s", address, address.Prev())
	}
	a, b := w.hosts[0], w.hosts[1]
	w.tell()
	a.transfer(b.echo(b.OverlayIP), 1<<20)
	a.awaitPath(b, direct(netip.AddrPortFrom(b.Addresses[1], port), api.OverlayMTU))
}

func TestAControlPlaneThatKnowsOnlyItsPrivateAddress(t *testing.T) {
	w := newWorld(t)
	plane, office := w.connect("plane", "172.31.0.%d"), w.addBehindNAT("office", " fully-random")
	w.router.sh(`nft 'table ip t { chain in { type nat hook prerouting priority -100; ip daddr %[1]s dnat to %[2]s; }; }'
nft add rule ip t forward ct original ip daddr %[2]s drop`, plane.public, plane.own)
	apiServer := plane.echo(plane.own)
	plane.Endpoint, plane.Public, plane.Relay, plane.Tunnelled = netip.AddrPortFrom(plane.own, port), false, true, []netip.AddrPort{apiServer}
	office.coordinators = []netip.Addr{plane.public}
	w.tell()
	office.transfer(apiServer, 1<<20)
	plane.transfer(office.echo(office.OverlayIP), 1<<20)
	office.awaitPath(plane, direct(netip.AddrPortFrom(plane.public, port), api.OverlayMTU))
}

func TestAnAddressThatAPeerOnlyClaimsGetsNoTunnel(t *testing.T) {
	w := newWorld(t)
	a, honest, liar := w.add("a"), w.add("honest"), w.addBehindNAT("liar", " fully-random")
	liar.Addresses = []netip.Addr{honest.public}
	w.tell()
	stillFlows := a.stream(honest.echo(honest.OverlayIP))
	a.cannotReach(liar.echo(liar.OverlayIP))
	a.awaitPath(liar, api.Path{State: api.Down})
	a.awaitPath(honest, direct(honest.Endpoint, api.OverlayMTU))
	stillFlows()
}

func TestARelayAmongFiveThousandIdlePeersSendsThemNothing(t *testing.T) {
	w := newWorld(t)
	relay, a, b := w.add("relay"), w.addBehindNAT("a", " fully-random"), w.addBehindNAT("b", " fully-random")
	relay.Relay, b.OverlayIP = true, netip.MustParseAddr("10.208.20.200")
	w.router.sh("nft add counter ip t idle; nft 'table ip t { chain early { type filter hook prerouting priority -300; ip daddr 198.19.0.0/16 counter name idle; }; }'")
	var idle []agentapi.Peer
	for i := range 5000 {
		idle = append(idle, idlePeer(i))
	}
	relay.order(slices.Clone(idle)...)
	relay.await()
	for _, h := range []*host{a, b} {
		h.order()
		h.await()
	}
	a.transfer(b.echo(b.OverlayIP), 1<<20)
	a.awaitPath(b, through(relay))
	w.router.sh("nft list counter ip t idle | grep 'packets 0 '")
}
