package cloud

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"drover.dev/drover/pkg/wake"
)

var throttlePause = wake.Backoff{First: time.Second, Longest: 30 * time.Second}

// Gate makes all the callers that share a rate limit back off when one of them is throttled. The zero value is open.
type Gate struct {
	// Pace, if set, spaces the calls out so that they are not throttled in the first place.
	Pace *rate.Limiter

	mu      sync.Mutex
	strikes int
	until   time.Time
}

// Pass makes a call once the gate is open. The call returns ErrThrottled to close it.
func (g *Gate) Pass(ctx context.Context, call func() error) error {
	for pause := g.pause(); pause > 0; pause = g.pause() {
		if !wake.Sleep(ctx, pause) {
			return fmt.Errorf("%w: %w", ErrThrottled, ctx.Err())
		}
	}
	if g.Pace != nil {
		if err := g.Pace.Wait(ctx); err != nil {
			return fmt.Errorf("%w: %w", ErrThrottled, err)
		}
	}
	started := time.Now()
	err := call()
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case started.Before(g.until):
		// Calls that were in flight together count once.
	case errors.Is(err, ErrThrottled):
		g.strikes++
		g.until = time.Now().Add(throttlePause.Exact(g.strikes))
	default:
		g.strikes = 0
	}
	return err
}

// pause is different for each caller, so that they do not all come back at once.
func (g *Gate) pause() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if left := time.Until(g.until); left > 0 {
		return wait.Jitter(left, 1)
	}
	return 0
}
