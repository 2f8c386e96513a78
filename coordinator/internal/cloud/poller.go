package cloud

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"drover.dev/drover/pkg/wake"
)

// Poller follows many things with one call a round, so that waiting for a batch costs what waiting for one does.
type Poller[K cmp.Ordered, V any] struct {
	// Batch is the most that one call can ask about.
	Batch int
	// Pause grows while little finishes.
	Pause wake.Backoff
	// Look returns what it could find out. A failed look is not an outcome.
	Look func(ctx context.Context, keys []K) map[K]V

	mu      sync.Mutex
	waiting map[*waiter[V]]K
	running bool
}

type waiter[V any] struct {
	ended func(V) bool
	done  chan V
}

// Wait returns the first state of a thing that has ended.
func (p *Poller[K, V]) Wait(ctx context.Context, key K, ended func(V) bool) (state V, err error) {
	w := &waiter[V]{ended: ended, done: make(chan V, 1)}
	p.mu.Lock()
	if !p.running {
		p.running, p.waiting = true, map[*waiter[V]]K{}
		go p.run(context.WithoutCancel(ctx))
	}
	p.waiting[w] = key
	p.mu.Unlock()
	select {
	case state = <-w.done:
		return state, nil
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiting, w)
		return state, ctx.Err()
	}
}

// run ends when nobody waits.
func (p *Poller[K, V]) run(ctx context.Context) {
	for round, idle := 0, 1; ; round, idle = round+1, idle+1 {
		time.Sleep(p.Pause.After(idle))
		p.mu.Lock()
		keys := slices.Compact(slices.Sorted(maps.Values(p.waiting)))
		p.mu.Unlock()
		var states map[K]V
		// The batches take turns, so that a stuck one cannot starve the rest.
		if batches := slices.Collect(slices.Chunk(keys, p.Batch)); len(batches) > 0 {
			states = p.Look(ctx, batches[round%len(batches)])
		}
		finished, more := p.deliver(states)
		if !more {
			return
		}
		if finished > p.Batch/2 {
			idle = 0
		}
	}
}

func (p *Poller[K, V]) deliver(states map[K]V) (finished int, more bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for w, key := range p.waiting {
		if state, seen := states[key]; seen && w.ended(state) {
			w.done <- state
			delete(p.waiting, w)
			finished++
		}
	}
	p.running = len(p.waiting) > 0
	return finished, p.running
}
