package converge

import (
	"context"
	"maps"
	"time"

	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// Applying the peers and saving them take time for each one. These pauses, also for each, keep a stream of joins to a
// small share of a core. Among 5,000 peers a change is applied within a second, and is on disk within ten.
const (
	applyPause = 50 * time.Microsecond
	savePause  = 2 * time.Millisecond
)

func (a *agent) take(ctx context.Context, update agentapi.Update) {
	if update.Desired == nil && update.Peers.Empty() {
		return
	}
	orders := *a.orders.Load()
	if !update.Peers.Empty() {
		before := orders.Peers
		if orders.Peers = maps.Clone(before); before == nil {
			orders.Peers = map[api.MachineName]agentapi.Peer{}
		}
		update.Peers.Apply(orders.Peers)
	}
	if update.Desired != nil {
		orders.Desired = update.Desired
	}
	a.orders.Store(&orders)
	a.ordersChanged.Notify()
	if d := update.Desired; d != nil {
		a.nodeChanged.Notify()
		a.upgradeChanged.Notify()
		a.followUpkeep(ctx, d)
		a.saveOrders()
	}
}

// keepOrdersSaved writes changes of peers in batches, the last one when ctx ends.
func (a *agent) keepOrdersSaved(ctx context.Context) {
	defer a.saveOrders()
	wake.Loop(ctx, recheck, func(ctx context.Context) {
		if a.saveOrders() {
			wake.Sleep(ctx, time.Duration(len(a.orders.Load().Peers))*savePause)
		}
	}, &a.ordersChanged)
}

// saveOrders reports whether there was anything to write.
func (a *agent) saveOrders() bool {
	a.saving.Lock()
	defer a.saving.Unlock()
	orders := a.orders.Load()
	if orders == a.saved {
		return false
	}
	err := state.OrdersFile.Save(a.dir, *orders)
	if a.note("state", err); err == nil {
		a.saved = orders
	}
	return true
}
