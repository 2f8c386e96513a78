package access

import (
	"context"
	"net/http"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/api"
)

// Config is what a Guard works with.
type Config struct {
	Store *store.Store
	Key   *seal.Key
	// Effect says what a request would do.
	Effect func(*http.Request) rest.Effect
	Next   http.Handler
	// AnyMember answers on a follower too, which may not have heard yet that a token is revoked.
	AnyMember bool
}

// Guard lets through only what a request's token or session allows.
type Guard struct {
	Config
	rate    *web.Limiter
	origins http.CrossOriginProtection

	mu sync.Mutex
	// running holds the writes that are under way, each closed at its end.
	running map[hash]chan struct{}
}

// NewGuard returns a Guard in front of cfg.Next.
func NewGuard(cfg Config) *Guard {
	return &Guard{Config: cfg, rate: web.NewLimiter("token", 500, 5000), running: map[hash]chan struct{}{}}
}

func (g *Guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if err := g.serve(w, r); err != nil {
		if api.StatusOf(err) == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		web.Fail(w, err)
	}
}

func (g *Guard) serve(w http.ResponseWriter, r *http.Request) error {
	// A deposed leader would answer from old records, and accept a revoked token.
	if !g.AnyMember {
		if err := g.Store.StillLeader(); err != nil {
			return err
		}
	}
	secret, identify := web.Bearer(r), byToken
	if secret == "" {
		// A browser adds the cookie by itself, whichever site makes it send the request.
		if err := g.origins.Check(r); err != nil {
			return api.Errorf(http.StatusForbidden, "another site's page may not change anything here: %v", err)
		}
		secret, identify = sessionSecret(r), bySession
	}
	switch {
	case r.URL.Path == sessionPath && r.Method == http.MethodPost:
		return g.signIn(w, r)
	case r.URL.Path == sessionPath && r.Method == http.MethodDelete:
		return g.signOut(w, r)
	}
	caller, err := identify(g.Store.State(), secret, time.Now())
	if err != nil {
		return err
	}
	if err := g.rate.Allow(string(caller.Name)); err != nil {
		return err
	}
	effect := g.Effect(r)
	if effect != rest.Reads && caller.Role != api.Admin {
		return api.Errorf(http.StatusForbidden, "the token %s is a viewer's, and may only read: use an admin token", caller.Name)
	}
	r = r.WithContext(context.WithValue(r.Context(), callerKey{}, caller.AccessToken))
	if effect == rest.Writes {
		return g.write(w, r, secret)
	}
	g.Next.ServeHTTP(w, r)
	return nil
}
