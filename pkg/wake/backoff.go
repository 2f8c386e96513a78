package wake

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Backoff is a pause that doubles with each failure.
type Backoff struct {
	First, Longest time.Duration
}

// Exact returns the pause after so many failures in a row.
func (b Backoff) Exact(failures int) time.Duration {
	return min(b.First<<min(max(failures-1, 0), 20), b.Longest)
}

// After is Exact with up to a quarter added, so that callers who failed together do not retry together.
func (b Backoff) After(failures int) time.Duration { return wait.Jitter(b.Exact(failures), 0.25) }
