// Package converge is the running agent: it pulls what the coordinator wants, and makes the host match.
package converge

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"drover.dev/drover/agent/internal/kubelet"
	"drover.dev/drover/agent/internal/software"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/uninstall"
	"drover.dev/drover/pkg/agentapi"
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

	orders                                     atomic.Pointer[state.Orders]
	ordersChanged, nodeChanged, upgradeChanged wake.Signal
	overlayUp                                  atomic.Bool

	saving sync.Mutex
	saved  *state.Orders

	mu       sync.Mutex
	troubles map[string]error

	nodeState
	upkeepState
	networkState
}

// Run converges until ctx ends, or until the machine turns out to be deleted: then it uninstalls.
func Run(ctx context.Context, dir state.Dir) error {
	a, openErr := open(dir)
	if openErr != nil && !errors.Is(openErr, state.ErrOtherHost) {
		return openErr
	}
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		return err
	}
	go watchdog.Feed(ctx)
	if openErr != nil {
		// A join restarts the agent.
		slog.Error(openErr.Error())
		<-ctx.Done()
		return nil
	}
	if err := a.converge(ctx); ctx.Err() == nil {
		slog.Warn("uninstalling", "because", err)
		if err := uninstall.Task.Run(ctx); ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func (a *agent) converge(ctx context.Context) error {
	var loops sync.WaitGroup
	defer loops.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Separate loops, so that a slow download never holds up a change of peers.
	loops.Go(func() { a.keep(ctx, "node", a.applyNode, &a.nodeChanged) })
	loops.Go(func() { a.keep(ctx, "sandbox", a.applySandbox, &a.sandboxChanged) })
	loops.Go(func() { a.keep(ctx, "upgrade", a.applyUpgrade, &a.upgradeChanged) })
	loops.Go(func() { a.keepOrdersSaved(ctx) })
	for _, loop := range slices.Concat(a.networkLoops(), a.upkeepLoops(), a.monitoringLoops()) {
		loops.Go(func() { loop(ctx) })
	}
	return a.session.Run(ctx, a.take)
}

func open(dir state.Dir) (*agent, error) {
	identity, client, err := dir.Connect()
	if err != nil {
		return nil, err
	}
	keys, keysErr := dir.Keys()
	orders, _, ordersErr := state.OrdersFile.Load(dir)
	if err := errors.Join(keysErr, ordersErr); err != nil {
		return nil, err
	}
	session := &agentapi.Session{Client: client, SaveRenewed: func(renewed agentapi.Renewed) error {
		identity.Certificate, identity.CA = renewed.Certificate, renewed.CA
		return state.IdentityFile.Save(dir, identity)
	}}
	installer := &software.Installer{Source: client, State: dir, Bin: "/opt/drover/bin", CNIBin: "/opt/cni/bin"}
	a := &agent{
		dir: dir, keys: keys, session: session, troubles: map[string]error{}, saved: &orders,
		node: &kubelet.Node{Dir: dir, Client: client, Installer: installer},
	}
	a.orders.Store(&orders)
	return a, nil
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
		if ctx.Err() != nil {
			return
		}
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
	var all []string
	for _, part := range slices.Sorted(maps.Keys(a.troubles)) {
		if err := a.troubles[part]; err != nil {
			all = append(all, err.Error())
		}
	}
	troubles := strings.Join(all, "; ")
	a.session.Edit(func(r *agentapi.Report) { r.Error = troubles })
	_ = state.TroublesFile.Save(a.dir, troubles) // a full disk is reported as the state's trouble
}
