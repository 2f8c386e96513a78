package paths

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"drover.dev/drover/pkg/agentapi"
)

// Times, in multiples of Table.Patience.
const (
	// calm is the pause between rounds on a path that works. It is under the 30 s after which many NATs forget a flow.
	calm = 20
	// hopeless is the pause on a path that stays down.
	hopeless = 5
	// silence is longer than the 10 s within which WireGuard acknowledges a packet.
	silence = 12
)

// missesToFail rounds without a reply fail an endpoint. One would be thrown by a lost packet.
const missesToFail = 2

// tunnelOverhead is what a relay's tunnel adds: IPv4, UDP and WireGuard.
const tunnelOverhead = 60

// ladder holds the MTUs tried on a narrow path. WireGuard pads packets to a multiple of 16.
var ladder = []int{512, 768, 1024, 1152, 1216, 1248, 1280, 1296, 1312, 1328, 1344, 1360, 1376}

type path struct {
	peer agentapi.Peer
	// known is set once the device has been seen to hold the peer.
	known, rekeyed  bool
	endpoint        netip.AddrPort
	session         bool
	rx, tx          int64
	usedAt, heardAt time.Time
	// caller is where the peer's last direct probe came from.
	caller netip.AddrPort

	round     *round
	nextRound time.Time
	misses    int
	answered  bool
	// narrow means that a probe of the full size went missing, and mtu is the largest that did not.
	narrow bool
	mtu    int
}

// round is one set of probes.
type round struct {
	id       uint64
	at       time.Time
	endpoint netip.AddrPort
	tried    []netip.AddrPort
	// answers holds the largest MTU that reached each endpoint that replied.
	answers map[netip.AddrPort]int
}

func (p *path) watched(now time.Time) bool { return p.peer.Relay || now.Sub(p.usedAt) < SessionLife }

func (t *Table) step(now time.Time, p *path, seen Seen, work *Work) {
	fresh := !p.known
	unanswered := p.observe(now, seen)
	restart := p.rekeyed && p.watched(now)
	switch {
	case !p.watched(now):
		// What was learned of a NAT has expired by now.
		*p = path{peer: p.peer, known: true, rx: p.rx, tx: p.tx, endpoint: t.resting(&p.peer)}
	case fresh && !p.session || !p.endpoint.IsValid():
		p.endpoint = t.resting(&p.peer)
	case t.host.rank(p.endpoint) == relayed && !t.stillRelays(p.endpoint.Addr()) && t.resting(&p.peer) != p.endpoint:
		p.endpoint, p.round, p.nextRound = t.resting(&p.peer), nil, now
	case p.round != nil:
		restart = t.judge(now, p) || restart
	}
	if p.rekeyed = false; restart || p.endpoint != seen.Endpoint {
		work.Moves[p.peer.OverlayIP] = Move{Endpoint: p.endpoint, Restart: restart}
	}
	if p.watched(now) && p.round == nil && (!now.Before(p.nextRound) || unanswered && p.misses == 0) {
		work.Probes = append(work.Probes, t.startRound(now, p)...)
	}
	work.Unsettled = work.Unsettled || p.round != nil && p.misses <= missesToFail && (p.misses > 0 || !p.session)
}

func (t *Table) stillRelays(address netip.Addr) bool {
	relay := t.paths[address]
	return relay != nil && relay.peer.Relay && t.host.rank(relay.endpoint) != relayed
}

// observe takes the device's word, and reports whether packets went out while none came in.
func (p *path) observe(now time.Time, seen Seen) (unanswered bool) {
	p.session = now.Sub(seen.Handshake) < SessionLife
	if !p.known && !p.session && !seen.Handshake.IsZero() {
		// Traffic from long before the agent started.
		p.rx, p.tx = seen.Rx, seen.Tx
	}
	heard, sent := seen.Rx != p.rx && seen.Rx > 0, seen.Tx != p.tx && seen.Tx > 0
	if p.known, p.rx, p.tx = true, seen.Rx, seen.Tx; heard {
		p.heardAt = now
	}
	if heard || sent {
		p.usedAt = now
	}
	if seen.Endpoint.IsValid() && seen.Endpoint != p.endpoint {
		// WireGuard follows the peer's packets.
		p.endpoint, p.nextRound, p.misses = seen.Endpoint, now, 0
	}
	return sent && !heard
}

func (t *Table) startRound(now time.Time, p *path) (probes []Probe) {
	t.Rounds++
	p.round = &round{id: t.Rounds, at: now, endpoint: p.endpoint, answers: map[netip.AddrPort]int{}}
	send := func(to netip.AddrPort, mtu int) {
		probes = append(probes, Probe{Peer: p.peer.OverlayIP, To: to, Round: t.Rounds, MTU: mtu})
	}
	for _, endpoint := range t.candidates(p) {
		if endpoint == p.endpoint || p.misses > 0 || !p.session || t.host.rank(endpoint) < t.host.rank(p.endpoint) {
			p.round.tried = append(p.round.tried, endpoint)
			send(endpoint, 0)
		}
	}
	if p.misses > 0 {
		return probes
	}
	for _, mtu := range ladder {
		if p.narrow && mtu < t.ceiling(p) {
			send(p.endpoint, mtu)
		}
	}
	send(p.endpoint, t.ceiling(p))
	return probes
}

// judge acts on a round's replies, and reports whether to ask for a handshake. An endpoint is only ever left for one
// that has answered.
func (t *Table) judge(now time.Time, p *path) (restart bool) {
	r := p.round
	var best netip.AddrPort
	for _, endpoint := range slices.Backward(r.tried) {
		if _, answered := r.answers[endpoint]; answered {
			best = endpoint
		}
	}
	largest, alive := r.answers[p.endpoint]
	stuck := !p.session && best.IsValid()
	// On a new path that answers, the first handshake may be about to finish.
	if now.Sub(r.at) < t.Patience && (!stuck || alive && p.misses == 0) {
		return false
	}
	p.round, p.nextRound, p.answered = nil, now, best.IsValid()
	switch {
	case r.endpoint != p.endpoint:
	case alive && p.misses == 0:
		if settled := p.measure(largest, t.ceiling(p)); settled && !stuck {
			p.nextRound = now.Add(calm * t.Patience)
		}
	case alive:
		p.misses = 0
	default:
		if p.misses++; p.misses > missesToFail {
			p.nextRound = now.Add(hopeless * t.Patience)
		}
	}
	if best.IsValid() && (!alive && (stuck || p.misses >= missesToFail) || t.host.rank(best) < t.host.rank(p.endpoint)) {
		p.endpoint, p.misses, p.nextRound = best, 0, now
	}
	return stuck
}

// measure takes the largest MTU that got through, and reports whether that settles it.
func (p *path) measure(largest, ceiling int) (settled bool) {
	switch {
	case largest >= ceiling:
		p.narrow, p.mtu = false, 0
	case !p.narrow:
		p.narrow = true
		return false
	case largest > 0:
		p.mtu = largest
	}
	return true
}

// ceiling is the largest MTU that a path could have.
func (t *Table) ceiling(p *path) int {
	if t.host.rank(p.endpoint) != relayed {
		return t.host.MTU
	}
	outer := t.host.MTU
	if relay := t.paths[p.endpoint.Addr()]; relay != nil {
		outer = cmp.Or(relay.mtu, outer)
	}
	return (outer - tunnelOverhead) &^ 15
}

func (t *Table) mtuOf(p *path) int { return min(cmp.Or(p.mtu, t.host.MTU), t.ceiling(p)) }
