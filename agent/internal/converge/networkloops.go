package converge

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/agent/internal/overlay"
	"drover.dev/drover/agent/internal/podnet"
	"drover.dev/drover/agent/internal/units"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// networkState is what the agent remembers for the overlay.
type networkState struct {
	overlay      *overlay.Overlay
	wireGuardKey atomic.Pointer[wgtypes.Key]
	overlayMTU   atomic.Int32
	policy       podnet.Policy
	// podsChanged wakes the pod network's loop, and enforcerDue does so while NetworkPolicy's enforcer is awaited.
	podsChanged wake.Signal
	enforcerDue *time.Timer

	coordinators []netip.Addr
	resolvedAt   time.Time
}

func (a *agent) networkLoops() []func(context.Context) {
	// A unit of its own, so that the tunnel outlives the agent as the kernel's would.
	a.overlay = overlay.New(time.Second, func(ctx context.Context) error { return units.Run(ctx, units.WireGuard, true) })
	a.wireGuardKey.Store(new(a.keys.WireGuard))
	a.enforcerDue = time.AfterFunc(time.Hour, a.podsChanged.Notify)
	return []func(context.Context){
		func(ctx context.Context) { a.keep(ctx, "overlay", a.applyOverlay, &a.ordersChanged) },
		func(ctx context.Context) { a.keep(ctx, "pod network", a.applyPodNetwork, &a.podsChanged) },
		func(ctx context.Context) {
			wake.Loop(ctx, time.Hour, func(context.Context) { a.podsChanged.Notify() }, &a.nodeChanged)
		},
		func(ctx context.Context) { a.keep(ctx, "forwarding", a.applyForwarding, &a.nodeChanged) },
		func(ctx context.Context) { a.keep(ctx, "key", a.rotateWireGuardKey, &a.nodeChanged) },
		a.watchPaths,
	}
}

func (a *agent) watchPaths(ctx context.Context) {
	var next time.Time
	a.overlay.Watch(ctx, func(paths []api.Path) {
		if time.Now().Before(next) {
			return
		}
		// The coordinator hears a hundred of these a second at most, whatever the cluster's size.
		next = time.Now().Add(time.Duration(len(a.orders.Load().Peers)) * 10 * time.Millisecond)
		shown := min(len(paths), agentapi.MaxPaths)
		a.session.Edit(func(r *agentapi.Report) { r.Paths, r.MorePaths = paths[:shown], len(paths)-shown })
	})
}
