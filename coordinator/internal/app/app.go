// Package app puts a coordinator together from its parts.
package app

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"k8s.io/client-go/kubernetes"

	"drover.dev/drover/coordinator/internal/access"
	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/artifacts"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/pki"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
)

// Edges are where a coordinator meets the world.
type Edges struct {
	// Store has caught up.
	Store     *store.Store
	Key       *seal.Key
	Kube      kubernetes.Interface
	Drainer   *drain.Drainer
	NewDriver accounts.NewDriver
	Artifacts *artifacts.Cache
	// Packages is the directory of the agent's debs.
	Packages string
	// Registries carries image lookups. Nil means that none is made.
	Registries http.RoundTripper
}

// App is a coordinator.
type App struct {
	Edges
	CA       *pki.CA
	View     *kube.View
	Presence *presence.Board
	cloudParts
	networkParts
	agentParts
	planningParts
	lifecycleParts
	scalingParts
	operatorParts

	// open holds the paths that need no operator's token, and guarded those behind api.
	open, guarded *http.ServeMux
	api           huma.API
	// always run on every member, and leading on the leader alone.
	always, leading []func(context.Context)
}

// New builds a coordinator and starts nothing.
func New(edges Edges) (*App, error) {
	a := &App{Edges: edges, Presence: &presence.Board{}, open: http.NewServeMux(), guarded: http.NewServeMux()}
	var caErr, viewErr error
	a.CA, caErr = pki.Follow(a.Store.State, a.Key)
	a.View, viewErr = kube.NewView(a.Kube)
	if err := errors.Join(caErr, viewErr); err != nil {
		return nil, err
	}
	a.api = rest.New(a.guarded)
	a.open.Handle("/v1/", access.NewGuard(access.Config{
		Store: a.Store, Key: a.Key, Next: a.guarded,
		Effect: func(r *http.Request) rest.Effect { return rest.EffectOf(a.api, a.guarded, r) },
	}))
	access.Register(a.api, a.Store)
	a.open.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { web.Reply(w, "ok", context.Cause(a.Store.Sound())) })
	a.open.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { web.Reply(w, "ok", a.ready()) })
	a.open.Handle("GET /openapi.json", a.guarded)
	a.always = append(a.always, a.View.Run)
	for _, wire := range []func() error{a.wireClouds, a.wireNetwork, a.wireAgents, a.wirePlanning, a.wireLifecycle, a.wireScaling, a.wireOperator} {
		if err := wire(); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// ready leaves the Kubernetes API out: operators need the coordinator most when that is down.
func (a *App) ready() error {
	if _, known := a.Store.Leader(); !known {
		return api.Errorf(http.StatusServiceUnavailable, "this coordinator knows no leader")
	}
	return nil
}

// Handler answers operators and agents.
func (a *App) Handler() http.Handler { return a.open }

// Run works until ctx ends.
func (a *App) Run(ctx context.Context) {
	lead := func(ctx context.Context) { a.Store.Lead(ctx, func(ctx context.Context) { runAll(ctx, a.leading) }) }
	runAll(ctx, append(a.always, lead))
}

func runAll(ctx context.Context, loops []func(context.Context)) {
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	running.Wait()
}
