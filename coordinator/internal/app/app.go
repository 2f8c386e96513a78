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
	"drover.dev/drover/coordinator/internal/agents"
	"drover.dev/drover/coordinator/internal/artifacts"
	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/enrol"
	"drover.dev/drover/coordinator/internal/fleets"
	"drover.dev/drover/coordinator/internal/handover"
	"drover.dev/drover/coordinator/internal/httpapi"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/kubeletcerts"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/market"
	"drover.dev/drover/coordinator/internal/mesh"
	"drover.dev/drover/coordinator/internal/orphans"
	"drover.dev/drover/coordinator/internal/pki"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/scaledown"
	"drover.dev/drover/coordinator/internal/scaleup"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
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
}

// App is a coordinator.
type App struct {
	Edges
	CA       *pki.CA
	View     *kube.View
	Presence *presence.Board
	Accounts *accounts.Accounts
	Market   *market.Market
	Desk     *enrol.Desk
	Survey   *capacity.Survey
	Fleets   *fleets.Service
	ScaleUp  *scaleup.Controller
	Agents   *agents.Service
	Operator *httpapi.Service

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
	a.CA, caErr = pki.Load(a.Store.State(), a.Key)
	a.View, viewErr = kube.NewView(a.Kube)
	if err := errors.Join(caErr, viewErr); err != nil {
		return nil, err
	}
	a.api = rest.New(a.guarded)
	a.Accounts = accounts.New(a.Store, a.Key, a.NewDriver)
	a.Market = market.New(a.Store, a.Accounts)
	a.Desk = &enrol.Desk{Store: a.Store, Key: a.Key, CA: a.CA, View: a.View}
	a.Fleets = &fleets.Service{Store: a.Store, Accounts: a.Accounts, Market: a.Market}
	a.always = append(a.always, a.View.Run, a.Market.Run)
	a.leading = append(a.leading, a.Fleets.Run, (&orphans.Sweeper{Store: a.Store, View: a.View, Accounts: a.Accounts}).Run)
	for _, wire := range []func() error{a.wireAgents, a.wirePlanning, a.wireLifecycle, a.wireOperator} {
		if err := wire(); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a *App) wireAgents() error {
	approver, err := kubeletcerts.New(a.Store, a.View)
	if err != nil {
		return err
	}
	a.Agents = &agents.Service{
		Store: a.Store, Desk: a.Desk, Mesh: mesh.New(a.Store), Presence: a.Presence, Approver: approver,
		Artifacts: a.Artifacts, Packages: a.Packages,
	}
	a.Agents.Register(a.open)
	a.always = append(a.always, a.Agents.Mesh.Run)
	a.leading = append(a.leading, approver.Run, a.Agents.Prefetch)
	return nil
}

func (a *App) wirePlanning() error {
	a.Survey = &capacity.Survey{View: a.View, Market: a.Market}
	a.ScaleUp = &scaleup.Controller{Store: a.Store, Survey: a.Survey}
	a.leading = append(a.leading, a.ScaleUp.Run, (&handover.Controller{Store: a.Store, View: a.View}).Run)
	return nil
}

func (a *App) wireLifecycle() error {
	machines := &lifecycle.Controller{
		Store: a.Store, View: a.View, Presence: a.Presence, Accounts: a.Accounts, Market: a.Market, Desk: a.Desk, Drainer: a.Drainer,
	}
	a.leading = append(a.leading, machines.Run, (&scaledown.Controller{Store: a.Store, Survey: a.Survey}).Run)
	return nil
}

func (a *App) wireOperator() error {
	a.Operator = &httpapi.Service{
		Store: a.Store, View: a.View, Presence: a.Presence, Accounts: a.Accounts, Fleets: a.Fleets, Desk: a.Desk, ScaleUp: a.ScaleUp,
	}
	a.Operator.Register(a.api)
	a.open.Handle("/v1/", access.Guard(a.Store, a.guarded))
	a.open.Handle("GET /openapi.json", a.guarded)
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
