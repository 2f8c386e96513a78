package web

import (
	"maps"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"drover.dev/drover/pkg/api"
)

// mostCallers bounds a Limiter's memory. A caller that is forgotten starts with a full allowance.
const mostCallers = 20000

// Limiter gives each caller a rate of requests.
type Limiter struct {
	noun             string
	perSecond, burst int

	mu      sync.Mutex
	callers map[string]*rate.Limiter
	swept   time.Time
}

// NewLimiter returns a Limiter whose refusals call a caller by the noun.
func NewLimiter(noun string, perSecond, burst int) *Limiter {
	return &Limiter{noun: noun, perSecond: perSecond, burst: burst, callers: map[string]*rate.Limiter{}}
}

// Allow counts one request, and refuses it if the caller is over its rate.
func (l *Limiter) Allow(caller string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); now.Sub(l.swept) > time.Minute {
		// A full bucket is as good as a new one.
		maps.DeleteFunc(l.callers, func(_ string, bucket *rate.Limiter) bool { return bucket.TokensAt(now) >= float64(l.burst) })
		l.swept = now
	}
	bucket := l.callers[caller]
	if bucket == nil {
		if len(l.callers) == mostCallers {
			clear(l.callers)
		}
		bucket = rate.NewLimiter(rate.Limit(l.perSecond), l.burst)
		l.callers[caller] = bucket
	}
	if !bucket.Allow() {
		return api.Errorf(http.StatusTooManyRequests, "%s %s is over its %d requests a second: slow down", l.noun, caller, l.perSecond)
	}
	return nil
}

// After hands next the requests that pass a check.
func After(check func(*http.Request) error, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := check(r); err != nil {
			Fail(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// From returns the address that a request came from, without the port.
func From(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}
