// Package overlay puts the host on the WireGuard network.
//
// Nothing here is undone when the agent stops, so pods keep their network while it restarts.
package overlay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"golang.zx2c4.com/wireguard/wgctrl"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/agent/internal/paths"
	"drover.dev/drover/agent/internal/probe"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// Interface is the name of the WireGuard interface.
const Interface = "drover0"

// Config is the wanted state of the overlay on this host.
type Config struct {
	Key     wgtypes.Key
	Desired *agentapi.Desired
	Peers   map[api.MachineName]agentapi.Peer
	// Coordinators are the addresses at which this host reaches the coordinator.
	Coordinators []netip.Addr
}

// podsRouted reports whether the overlay carries pods' packets as they are. Another CNI wraps them in the nodes' own.
func (c Config) podsRouted() bool { return c.Desired.Network.CNI == api.BuiltInCNI }

// Overlay is this host's end of the overlay.
type Overlay struct {
	startUserspace func(context.Context) error
	news           wake.Signal

	mu      sync.Mutex
	cfg     Config
	link    netlink.Link
	client  *wgctrl.Client
	socket  *probe.Socket
	secrets map[api.WireGuardKey]probe.Secret
	table   paths.Table
	// mtus are those in the routes.
	mtus    map[netip.Addr]int
	ruleset ruleset
}

// New returns an overlay that has not been applied. patience is how long a peer may take to answer a probe.
// startUserspace has ServeUserspace run in a process that outlives this one.
func New(patience time.Duration, startUserspace func(context.Context) error) *Overlay {
	return &Overlay{startUserspace: startUserspace, table: paths.Table{Patience: patience, Rounds: rand.Uint64()}} //nolint:gosec // ChaCha8, seeded by the kernel
}

// Apply makes the interface, its peers, its routes and its packet rules match, and returns the interface's MTU.
// Probes are answered until ctx ends.
func (o *Overlay) Apply(ctx context.Context, cfg Config) (mtu int, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	host, err := survey(cfg)
	if err != nil {
		return 0, err
	}
	if err := o.open(ctx, cfg, host.MTU); err != nil {
		return 0, err
	}
	if cfg.Key != o.cfg.Key || len(o.secrets) > 2*len(cfg.Peers) {
		o.secrets = map[api.WireGuardKey]probe.Secret{}
	}
	if cfg.Key != o.cfg.Key {
		o.table.Rekeyed()
	}
	o.cfg = cfg
	o.table.Set(host, cfg.Peers)
	unsettled, err := o.step()
	if unsettled {
		o.news.Notify()
	}
	return host.MTU, errors.Join(err, applyRoutes(o.link, cfg, o.mtus), o.applyRules())
}

func (o *Overlay) open(ctx context.Context, cfg Config, mtu int) error {
	link, err := ensureLink(ctx, o.startUserspace)
	if err != nil {
		return err
	}
	if o.socket == nil {
		if o.socket, err = probe.Listen(ctx, cfg.Desired.Network.WireGuardPort, o.receive); err != nil {
			return err
		}
	}
	// After the link, which loads the kernel's module.
	if o.client == nil {
		if o.client, err = wgctrl.New(); err != nil {
			return err
		}
	}
	o.link = link
	return setUpLink(link, cfg.Desired.OverlayIP, mtu)
}

// Watch finds the best path to each peer in use, and passes the paths to report, until ctx ends.
func (o *Overlay) Watch(ctx context.Context, report func([]api.Path)) {
	news, stop := wake.Listen(&o.news)
	defer stop()
	for ctx.Err() == nil {
		pause, found := o.look()
		report(found)
		select {
		case <-ctx.Done():
		case <-news:
		case <-time.After(pause):
		}
	}
}

func (o *Overlay) look() (pause time.Duration, found []api.Path) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if pause = o.table.Patience; o.cfg.Desired == nil {
		return pause, nil
	}
	before := o.mtus
	unsettled, err := o.step()
	if err == nil && !maps.Equal(before, o.mtus) {
		err = applyRoutes(o.link, o.cfg, o.mtus)
	}
	if err != nil {
		// The next Apply repairs it, or reports why it cannot.
		slog.Debug("cannot follow the paths", "error", err)
		return pause, nil
	}
	if !unsettled {
		// Reading the device takes time for each peer. This keeps it to a fixed share of a core.
		pause += time.Duration(len(o.cfg.Peers)) * 2 * time.Millisecond
	}
	return pause, o.table.Paths(time.Now())
}

func (o *Overlay) step() (unsettled bool, err error) {
	device, err := o.client.Device(Interface)
	if err != nil {
		return false, fmt.Errorf("read %s: %w", Interface, err)
	}
	work := o.table.Step(time.Now(), seenOn(device))
	o.mtus = work.MTUs
	if changes := deviceChanges(device, o.cfg, work.Moves); changes != nil {
		if err := o.client.ConfigureDevice(Interface, *changes); err != nil {
			return false, fmt.Errorf("configure %s, which needs UDP port %d: %w", Interface, o.cfg.Desired.Network.WireGuardPort, err)
		}
	}
	for peer, move := range work.Moves {
		if move.Restart {
			// Any packet for the peer starts a handshake.
			o.socket.Send(probe.Packet{Remote: netip.AddrPortFrom(peer, o.cfg.Desired.Network.WireGuardPort)})
		}
	}
	for _, p := range work.Probes {
		o.send(p.Peer, probe.Message{Round: p.Round, MTU: p.MTU}, probe.Packet{Remote: p.To})
	}
	return work.Unsettled, nil
}
