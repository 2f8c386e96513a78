package app

import (
	"context"
	"net/http"
	"runtime"
	"strings"

	"golang.org/x/time/rate"

	"drover.dev/drover/coordinator/internal/access"
	"drover.dev/drover/coordinator/internal/backup"
	"drover.dev/drover/coordinator/internal/members"
	"drover.dev/drover/coordinator/internal/orphans"
	"drover.dev/drover/coordinator/internal/pki"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// wireTrust puts the checks in front of everything that the other parts serve.
func (a *App) wireTrust() error {
	rotation, strays := &pki.Rotation{Store: a.Store, CA: a.CA}, &orphans.Sweeper{Store: a.Store, View: a.View, Accounts: a.Accounts}
	access.Register(a.api, a.Store)
	backup.Register(a.api, a.Store, a.Key)
	a.Members.Register(a.api)
	rotation.Register(a.api)
	strays.Register(a.api)
	a.open.Handle("/v1/", access.NewGuard(access.Config{
		Store: a.Store, Key: a.Key, Next: a.guarded,
		Effect: func(r *http.Request) rest.Effect { return rest.EffectOf(a.api, a.guarded, r) },
	}))
	a.open.Handle("GET /openapi.json", a.guarded)
	a.open.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { web.Reply(w, "ok", context.Cause(a.Store.Sound())) })
	a.open.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { web.Reply(w, "ok", a.ready()) })

	// A whole fleet may sit behind one address, and reconnect at once after an election.
	byAddress, byMachine := web.NewLimiter("address", 2000, 30000), web.NewLimiter("machine", 100, 1000)
	// Thousands of requests at once would keep Raft from the processor for longer than its patience.
	turns := rate.NewLimiter(rate.Limit(2000*runtime.GOMAXPROCS(0)), 2000)
	admitAgent := func(r *http.Request) error {
		if r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
			return byAddress.Allow(web.From(r))
		}
		leaf := r.TLS.VerifiedChains[0][0]
		if err := byMachine.Allow(leaf.Subject.CommonName + " " + leaf.SerialNumber.Text(36)); err != nil {
			return err
		}
		// Answers are paced by whoever asks.
		if r.URL.Path != agentapi.PathQuestions && turns.Wait(r.Context()) != nil {
			return api.ErrNoLeader
		}
		if err := rotation.Admit(leaf); err != nil {
			return err
		}
		return strays.Notice(r.Context(), leaf)
	}
	admitOperator := func(r *http.Request) error { return byAddress.Allow(web.From(r)) }
	agents, operators := a.Members.ToLeader(web.After(admitAgent, a.open)), a.Members.ToLeader(web.After(admitOperator, a.open))
	peers := a.Members.Handler()
	a.front = func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/agent/"):
			agents.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, "/v1/"):
			operators.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, members.Prefix):
			peers.ServeHTTP(w, r)
		default:
			a.open.ServeHTTP(w, r)
		}
	}
	return nil
}

// ready leaves the Kubernetes API out: operators need the coordinator most when that is down.
func (a *App) ready() error {
	if _, known := a.Store.Leader(); !known {
		return api.ErrNoLeader
	}
	return nil
}

// TrustWarnings are for the status: members in trouble, and machines that wait for adoption.
func (a *App) TrustWarnings() []string {
	return append(a.Members.Warnings(), orphans.Warnings(a.Store.State())...)
}
