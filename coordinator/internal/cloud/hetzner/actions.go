package hetzner

import (
	"context"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/errgroup"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/wake"
)

// actions follows all the running actions of a project together.
type actions struct {
	cloud.Poller[int64, *hcloud.Action]
}

func followActions(client *hcloud.Client) *actions {
	return &actions{cloud.Poller[int64, *hcloud.Action]{
		Batch: 25,
		// A project earns one call a second, and polling is to use well under half of that.
		Pause: wake.Backoff{First: 500 * time.Millisecond, Longest: 4 * time.Second},
		Look: func(ctx context.Context, ids []int64) map[int64]*hcloud.Action {
			found := map[int64]*hcloud.Action{}
			listed, _, _ := client.Action.List(ctx, hcloud.ActionListOpts{ID: ids}) // the next round asks again
			for _, action := range listed {
				found[action.ID] = action
			}
			return found
		},
	}}
}

func ended(action *hcloud.Action) bool { return action.Status != hcloud.ActionStatusRunning }

// wait returns the action's outcome.
func (a *actions) wait(ctx context.Context, action *hcloud.Action) (err error) {
	if !ended(action) {
		if action, err = a.Wait(ctx, action.ID, ended); err != nil {
			return err
		}
	}
	return action.Error()
}

func (a *actions) waitAll(ctx context.Context, started []*hcloud.Action) error {
	var all errgroup.Group
	for _, action := range started {
		all.Go(func() error { return a.wait(ctx, action) })
	}
	return all.Wait()
}
