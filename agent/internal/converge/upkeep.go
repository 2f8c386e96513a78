package converge

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sys/unix"

	"drover.dev/drover/agent/internal/kubelet"
	"drover.dev/drover/agent/internal/units"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/notice"
	"drover.dev/drover/pkg/wake"
)

// upkeepState is what the agent remembers for its machine's lifecycle.
type upkeepState struct {
	// quietFor is the suspension for which the services have been stopped. Only the node loop touches it.
	quietFor string
}

func (a *agent) upkeepLoops() []func(context.Context) { return []func(context.Context){a.watchNotices} }

func drainer(d *agentapi.Desired) func() (*drain.Drainer, error) {
	return func() (*drain.Drainer, error) { return drain.New(kubelet.RestConfig(d.Kubelet)) }
}

// watchNotices works from the stored orders, so that it needs no coordinator even after a reboot.
func (a *agent) watchNotices(ctx context.Context) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	wake.Loop(ctx, time.Hour, func(ctx context.Context) {
		if d := a.orders.Load().Desired; d != nil && d.Notices != nil {
			watcher := &notice.Watcher{Source: *d.Notices, Transport: &http.Transport{}, Interval: notice.Interval}
			a.session.AwaitNotice(ctx, watcher, d.Name, drainer(d))
			done()
		}
	}, &a.ordersChanged)
}

// followUpkeep is called for each new Desired, and must not block.
func (a *agent) followUpkeep(ctx context.Context, d *agentapi.Desired) {
	a.session.FollowDrain(ctx, d, drainer(d))
}

// holdNode takes the node loop's turn, and reports whether containerd and the kubelet must not be started.
func (a *agent) holdNode(ctx context.Context, d *agentapi.Desired) (held bool, err error) {
	if d.Suspend != "" && d.Suspend != a.quietFor {
		if err := quieten(ctx); err != nil {
			return true, err
		}
	}
	a.quietFor = d.Suspend
	a.session.Edit(func(r *agentapi.Report) { r.Quiet = d.Suspend })
	return d.Suspend != "", nil
}

// quieten ends all of Drover's writing to the disk, and flushes it. It is not kubelet.Halt, because the agent's unit
// may not unmount, and a snapshot holds no mounts anyway.
func quieten(ctx context.Context) error {
	if err := units.Stop(ctx, units.Kubelet); err != nil {
		return err
	}
	// containerd may be down after an earlier try, and is needed to stop the pods that outlive it.
	if err := units.Run(ctx, units.Containerd, false); err != nil {
		return err
	}
	if err := kubelet.StopPods(ctx); err != nil {
		return err
	}
	if err := units.Stop(ctx, units.Containerd); err != nil {
		return err
	}
	unix.Sync()
	return nil
}
