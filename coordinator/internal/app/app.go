// Package app puts a coordinator together from its parts.
package app

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"k8s.io/client-go/kubernetes"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/artifacts"
	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/doctor"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/members"
	"drover.dev/drover/coordinator/internal/mesh"
	"drover.dev/drover/coordinator/internal/pki"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/wake"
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
	// Members is nil for a coordinator that meets no other.
	Members *members.Group
}

// App is a coordinator.
type App struct {
	Edges
	CA       *pki.CA
	View     *kube.View
	Presence *presence.Board
	Guard    *disruption.Guard
	Mesh     *mesh.Mesh
	Doctor   *doctor.Doctor
	cloudParts
	agentParts
	planningParts
	scalingParts

	// open holds the paths that need no operator's token, and guarded those behind api.
	open, guarded *http.ServeMux
	api           huma.API
	// front takes each request to the member that is to answer it.
	front http.HandlerFunc
	// always run on every member, and leading on the leader alone. So does tidying, for which no pod waits.
	always, leading, tidying []func(context.Context)
}

// New builds a coordinator and starts nothing.
func New(edges Edges) (*App, error) {
	a := &App{Edges: edges, Presence: &presence.Board{}, open: http.NewServeMux(), guarded: http.NewServeMux()}
	if a.Members == nil {
		a.Members = members.New(members.Config{Store: a.Store})
	}
	var caErr, viewErr error
	a.CA, caErr = pki.Follow(a.Store.State, a.Key)
	a.View, viewErr = kube.NewView(a.Kube)
	if err := errors.Join(caErr, viewErr); err != nil {
		return nil, err
	}
	a.Guard, a.Mesh, a.api = disruption.NewGuard(a.View), mesh.New(a.Store), rest.New(a.guarded)
	a.always, a.leading = append(a.always, a.View.Run), append(a.leading, a.tidy)
	for _, wire := range []func() error{a.wireClouds, a.wireAgents, a.wireNetwork, a.wirePlanning, a.wireScaling, a.wireLifecycle, a.wireOperator, a.wireTrust} {
		if err := wire(); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// Handler answers operators and agents.
func (a *App) Handler() http.Handler { return a.front }

// Run works until ctx ends.
func (a *App) Run(ctx context.Context) {
	lead := func(ctx context.Context) { a.Store.Lead(ctx, func(ctx context.Context) { runAll(ctx, a.leading) }) }
	runAll(ctx, append(a.always, lead))
}

// tidy starts late in a large cluster, where its first passes would hold up a new leader's purchases and heartbeats.
func (a *App) tidy(ctx context.Context) {
	if wake.Sleep(ctx, (time.Duration(records.Machines.Len(a.Store.State())) * 2 * time.Millisecond).Truncate(time.Second)) {
		runAll(ctx, a.tidying)
	}
}

func runAll(ctx context.Context, loops []func(context.Context)) {
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	running.Wait()
}
