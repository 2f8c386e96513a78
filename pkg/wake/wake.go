// Package wake runs loops that look again whenever something has changed.
package wake

import (
	"context"
	"sync"
	"time"
)

// Signal says that something has changed. The zero value is ready to use.
type Signal struct {
	mu        sync.Mutex
	listeners map[chan struct{}]struct{}
}

// Notify never blocks: notices that a listener has not yet taken merge into one.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for listener := range s.listeners {
		select {
		case listener <- struct{}{}:
		default:
		}
	}
}

// Listen returns a channel that receives after any of the signals, until stop is called.
func Listen(signals ...*Signal) (changed <-chan struct{}, stop func()) {
	listener := make(chan struct{}, 1)
	for _, s := range signals {
		s.mu.Lock()
		if s.listeners == nil {
			s.listeners = map[chan struct{}]struct{}{}
		}
		s.listeners[listener] = struct{}{}
		s.mu.Unlock()
	}
	return listener, func() {
		for _, s := range signals {
			s.mu.Lock()
			delete(s.listeners, listener)
			s.mu.Unlock()
		}
	}
}

// Loop calls pass at once, after each signal and at least once in every period, until ctx ends.
func Loop(ctx context.Context, period time.Duration, pass func(context.Context), signals ...*Signal) {
	changed, stop := Listen(signals...)
	defer stop()
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for ctx.Err() == nil {
		start := time.Now()
		pass(ctx)
		// Resting as long as the pass took keeps a storm of signals from taking a whole core.
		Sleep(ctx, min(time.Since(start), 250*time.Millisecond))
		select {
		case <-ctx.Done():
		case <-changed:
		case <-ticker.C:
		}
	}
}

// Sleep waits, and reports whether ctx is still alive.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}
