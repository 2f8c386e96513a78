//go:build real

package overlay_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/agent/internal/overlay"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

const port = 51830

var namespaces atomic.Int32

// namespace is a network namespace.
type namespace struct {
	t    *testing.T
	name string
}

func newNamespace(t *testing.T) namespace {
	t.Helper()
	ns := namespace{t, fmt.Sprint("n", namespaces.Add(1))}
	if out, err := exec.CommandContext(t.Context(), "ip", "netns", "add", ns.name).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return ns
}

// command returns a script that runs in the namespace, where `$0` is this program and wireguard-go has a directory to itself.
func (ns namespace) command(script string) *exec.Cmd {
	if strings.Contains(script, "$0") {
		script = fmt.Sprintf("mkdir -p /run/wireguard /run/%[1]s; mount --bind /run/%[1]s /run/wireguard\n", ns.name) + script
	}
	return exec.CommandContext(ns.t.Context(), "ip", "netns", "exec", ns.name, "sh", "-ec", script, os.Args[0])
}

func (ns namespace) sh(format string, args ...any) string {
	ns.t.Helper()
	script := fmt.Sprintf(format, args...)
	out, err := ns.command(script).CombinedOutput()
	if err != nil {
		ns.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// world is some hosts around a router, and stands in for the coordinator.
type world struct {
	router  namespace
	network api.Network
	hosts   []*host
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{router: newNamespace(t), network: api.Network{
		Overlay: netip.MustParsePrefix("10.208.0.0/16"), Pods: netip.MustParsePrefix("10.244.0.0/16"), WireGuardPort: port,
	}}
	w.router.sh(`ip link set lo up; ip address add 198.18.0.254/32 dev lo
echo 1 >/proc/sys/net/ipv4/ip_forward; echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
nft 'table ip t { chain forward { type filter hook forward priority 0; }; chain out { type nat hook postrouting priority 100; }; }'`)
	return w
}

type host struct {
	namespace
	world *world
	agentapi.Peer
	key          wgtypes.Key
	own, public  netip.Addr
	coordinators []netip.Addr
	pods         byte

	agent   *exec.Cmd
	orders  io.Writer
	applied chan string
	paths   atomic.Pointer[[]api.Path]
}

// add connects a host with a public address.
func (w *world) add(name api.MachineName) *host { return w.connect(name, "198.18.0.%d") }

// addBehindNAT connects a host that takes no connection. how ends the NAT's rule.
func (w *world) addBehindNAT(name api.MachineName, how string) *host {
	h := w.connect(name, "192.168.%d.2")
	h.Public, h.Addresses = false, []netip.Addr{h.own}
	w.router.sh(`ip route add %[1]s dev %[2]s
nft add rule ip t out ip saddr %[3]s meta l4proto udp snat to %[1]s%[4]s
nft add rule ip t forward oifname %[2]s ct state new drop`, h.public, h.name, h.own, how)
	return h
}

func (w *world) connect(name api.MachineName, own string) *host {
	t, n := w.router.t, len(w.hosts)+1
	h := &host{
		namespace: newNamespace(t), world: w, own: netip.MustParseAddr(fmt.Sprintf(own, n)), public: netip.MustParseAddr(fmt.Sprint("198.18.0.", n)),
	}
	h.Peer = agentapi.Peer{Name: name, OverlayIP: netip.MustParseAddr(fmt.Sprint("10.208.0.", n)), Endpoint: netip.AddrPortFrom(h.public, port), Public: true}
	h.newKey()
	w.router.sh("ip link add %[1]s up type veth peer name eth0 netns %[1]s; ip route add %s dev %[1]s", h.name, h.own)
	h.sh("ip link set lo up; ip link set eth0 up; ip address add %s/32 dev eth0; ip route add default via 198.18.0.254 dev eth0 onlink", h.own)
	w.hosts = append(w.hosts, h)
	return h
}

func (h *host) newKey() {
	h.key, _ = wgtypes.GeneratePrivateKey()
	h.Key = api.WireGuardKey(h.key.PublicKey().String())
}

// pod is a namespace that is connected as the ptp plugin does it.
type pod struct {
	namespace
	address netip.Addr
}

func (h *host) addPod() pod {
	h.pods++
	n := h.OverlayIP.As4()[3]
	h.PodCIDR = netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 244, n, 0}), 24)
	p, gateway := pod{newNamespace(h.t), netip.AddrFrom4([4]byte{10, 244, n, 1 + h.pods})}, h.PodCIDR.Addr().Next()
	h.sh("ip link add %[1]s up mtu 1380 type veth peer name eth0 mtu 1380 netns %[1]s; ip address add %s/32 dev %[1]s; ip route add %[3]s dev %[1]s", p.name, gateway, p.address)
	p.sh("ip link set lo up; ip link set eth0 up; ip address add %s/32 dev eth0; ip route add default via %s dev eth0 onlink", p.address, gateway)
	return p
}

// tell gives every host its orders, and waits until they are applied.
func (w *world) tell() {
	w.router.t.Helper()
	for _, h := range w.hosts {
		h.order()
	}
	for _, h := range w.hosts {
		h.await()
	}
}

func (h *host) order(more ...agentapi.Peer) {
	if h.agent == nil {
		h.startAgent()
	}
	cfg := overlay.Config{Key: h.key, Peers: map[api.MachineName]agentapi.Peer{}, Coordinators: h.coordinators, Desired: &agentapi.Desired{
		Network: h.world.network, OverlayIP: h.OverlayIP, PodCIDR: h.PodCIDR, Sites: h.Sites, Relay: h.Relay,
	}}
	if h.Tunnelled == nil {
		cfg.Desired.Kubelet = &agentapi.Kubelet{}
	}
	for _, other := range h.world.hosts {
		if other != h {
			more = append(more, other.Peer)
		}
	}
	for _, peer := range more {
		cfg.Peers[peer.Name] = peer
	}
	if err := json.NewEncoder(h.orders).Encode(cfg); err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) await() {
	h.t.Helper()
	if failure, alive := <-h.applied; failure != "" || !alive {
		h.t.Fatalf("%s did not apply its orders: %s", h.Name, failure)
	}
}

func (h *host) startAgent() {
	h.agent, h.applied = h.command(fmt.Sprintf(`exec "$0" -role=agent -patience=%s`, *patience)), make(chan string, 1)
	h.agent.Stderr = os.Stderr
	h.orders, _ = h.agent.StdinPipe()
	output, _ := h.agent.StdoutPipe()
	h.paths.Store(new([]api.Path))
	if err := h.agent.Start(); err != nil {
		h.t.Fatal(err)
	}
	go func(applied chan<- string) {
		defer close(applied)
		for lines := json.NewDecoder(output); ; {
			var s said
			if lines.Decode(&s) != nil {
				return
			}
			if s.Applied {
				applied <- s.Error
			} else {
				h.paths.Store(&s.Paths)
			}
		}
	}(h.applied)
}

func (h *host) killAgent() {
	_ = h.agent.Process.Kill()
	_ = h.agent.Wait()
	h.agent = nil
}

func (h *host) pathTo(other *host) (path api.Path) {
	paths := *h.paths.Load()
	if i := slices.IndexFunc(paths, func(p api.Path) bool { return p.To == other.Name }); i >= 0 {
		return paths[i]
	}
	return path
}

// awaitPath waits until the host reports a path.
func (h *host) awaitPath(to *host, want api.Path) {
	h.t.Helper()
	want.To = to.Name
	eventually(h.t, func() error {
		if got := h.pathTo(to); got != want {
			return fmt.Errorf("%s reports %+v, want %+v", h.Name, got, want)
		}
		return nil
	})
}

func direct(endpoint netip.AddrPort, mtu int) api.Path {
	return api.Path{State: api.Direct, Endpoint: endpoint, MTU: mtu}
}

func through(relay *host) api.Path { return api.Path{State: api.Relayed, Via: relay.Name, MTU: 1312} }

// longest is how long a test waits for what must happen.
func longest() time.Duration { return 300 * *patience }

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(longest()); ; time.Sleep(*patience / 4) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
