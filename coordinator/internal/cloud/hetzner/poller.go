package hetzner

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/errgroup"

	"drover.dev/drover/pkg/wake"
)

// actionsPerCall is what the API takes at once.
const actionsPerCall = 25

// pollPause grows while nothing finishes. A project earns one call a second, and polling is to use under half of that.
var pollPause = wake.Backoff{First: 500 * time.Millisecond, Longest: 4 * time.Second}

// poller follows all running actions together, so that polling costs the same for one server as for twenty-five.
type poller struct {
	client *hcloud.Client

	mu      sync.Mutex
	waiting map[int64]chan error
	running bool
}

func newPoller(client *hcloud.Client) *poller {
	return &poller{client: client, waiting: map[int64]chan error{}}
}

// wait returns the action's outcome. A failed poll is not an outcome.
func (p *poller) wait(ctx context.Context, action *hcloud.Action) error {
	if action.Status != hcloud.ActionStatusRunning {
		return action.Error()
	}
	done := make(chan error, 1)
	p.mu.Lock()
	p.waiting[action.ID] = done
	if !p.running {
		p.running = true
		go p.run(context.WithoutCancel(ctx))
	}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiting, action.ID)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *poller) waitAll(ctx context.Context, actions []*hcloud.Action) error {
	var all errgroup.Group
	for _, action := range actions {
		all.Go(func() error { return p.wait(ctx, action) })
	}
	return all.Wait()
}

// run ends when nobody waits.
func (p *poller) run(ctx context.Context) {
	for calls := 1; ; calls++ {
		time.Sleep(pollPause.After(calls))
		p.mu.Lock()
		ids := slices.Sorted(maps.Keys(p.waiting))
		p.running = len(ids) > 0
		p.mu.Unlock()
		if len(ids) == 0 {
			return
		}
		// One batch a round, taking turns, so that a stuck action cannot starve the rest.
		batches := slices.Collect(slices.Chunk(ids, actionsPerCall))
		actions, _, err := p.client.Action.List(ctx, hcloud.ActionListOpts{ID: batches[calls%len(batches)]})
		if err == nil && p.deliver(actions) == actionsPerCall {
			calls = 0
		}
	}
}

func (p *poller) deliver(actions []*hcloud.Action) (finished int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, action := range actions {
		if done := p.waiting[action.ID]; done != nil && action.Status != hcloud.ActionStatusRunning {
			done <- action.Error()
			delete(p.waiting, action.ID)
			finished++
		}
	}
	return finished
}
