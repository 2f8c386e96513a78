// Package converge is the running agent: it pulls what the coordinator wants, and makes the host match.
package converge

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"drover.dev/drover/agent/internal/kubelet"
	"drover.dev/drover/agent/internal/software"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
	"drover.dev/drover/pkg/watchdog"
)

// recheck is how soon the agent repairs what something else has undone.
const recheck = 15 * time.Second

var retryPause = wake.Backoff{First: 250 * time.Millisecond, Longest: recheck}

type agent struct {
	dir     state.Dir
	keys    state.Keys
	session *agentapi.Session
	node    *kubelet.Node

	orders                     atomic.Pointer[state.Orders]
	ordersChanged, nodeChanged wake.Signal
	overlayUp                  atomic.Bool

	mu       sync.Mutex
	troubles map[string]error

	upkeepState
	networkState
}

// Run converges until ctx ends.
func Run(ctx context.Context, dir state.Dir) error {
	a, err := open(dir)
	if err != nil {
		return err
	}
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		return err
	}
	var loops sync.WaitGroup
	loops.Go(func() { watchdog.Feed(ctx) })
	// Separate loops, so that a slow download never holds up a change of peers.
	loops.Go(func() { a.keep(ctx, "node", a.applyNode, &a.nodeChanged) })
	for _, loop := range slices.Concat(a.networkLoops(), a.upkeepLoops(), a.monitoringLoops()) {
		loops.Go(func() { loop(ctx) })
	}
	if err := a.session.Run(ctx, a.take); ctx.Err() == nil {
		slog.Error("the coordinator no longer knows this machine", "error", err)
	}
	loops.Wait()
	return nil
}

func open(dir state.Dir) (*agent, error) {
	identity, enrolled, err := state.IdentityFile.Load(dir)
	if err != nil {
		return nil, err
	}
	if !enrolled {
		return nil, errors.New("this host has not joined a cluster: run `drover-agent join`")
	}
	keys, err := dir.Keys()
	if err != nil {
		return nil, err
	}
	client, err := identity.Client(keys)
	if err != nil {
		return nil, err
	}
	orders, _, err := state.OrdersFile.Load(dir)
	if err != nil {
		return nil, err
	}
	installer := &software.Installer{Source: client, State: dir, Bin: "/opt/drover/bin", CNIBin: "/opt/cni/bin"}
	a := &agent{
		dir: dir, keys: keys, session: &agentapi.Session{Client: client}, troubles: map[string]error{},
		node: &kubelet.Node{Dir: dir, Client: client, Installer: installer},
	}
	a.orders.Store(&orders)
	return a, nil
}

func (a *agent) take(ctx context.Context, update agentapi.Update) {
	if update.Desired == nil && update.Peers.Empty() {
		return
	}
	before := a.orders.Load()
	orders := state.Orders{Desired: before.Desired, Peers: map[api.MachineName]agentapi.Peer{}}
	maps.Copy(orders.Peers, before.Peers)
	update.Peers.Apply(orders.Peers)
	if update.Desired != nil {
		orders.Desired = update.Desired
	}
	a.orders.Store(&orders)
	a.ordersChanged.Notify()
	if d := update.Desired; d != nil {
		a.nodeChanged.Notify()
		a.followUpkeep(ctx, d)
	}
	a.note("state", state.OrdersFile.Save(a.dir, orders))
}

// keep applies the latest orders whenever they change, now and then in between, and again soon after a failure.
func (a *agent) keep(ctx context.Context, part string, apply func(context.Context, *state.Orders) error, changed *wake.Signal) {
	failures := 0
	wake.Loop(ctx, recheck, func(ctx context.Context) {
		orders := a.orders.Load()
		if orders.Desired == nil {
			return
		}
		err := apply(ctx, orders)
		if a.note(part, err); err == nil {
			failures = 0
			return
		}
		failures++
		time.AfterFunc(retryPause.After(failures), changed.Notify)
	}, changed)
}

// note reports the latest outcome of one part of the work.
func (a *agent) note(part string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.troubles[part] = err; err != nil {
		slog.Warn("will try again", "part", part, "error", err)
	}
	a.session.Edit(func(r *agentapi.Report) {
		var all []error
		for _, part := range slices.Sorted(maps.Keys(a.troubles)) {
			all = append(all, a.troubles[part])
		}
		r.Error = ""
		if err := errors.Join(all...); err != nil {
			r.Error = err.Error()
		}
	})
}
