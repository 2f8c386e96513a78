package app

import (
	"net/http"

	"drover.dev/drover/coordinator/internal/access"
	"drover.dev/drover/coordinator/internal/dashboard"
	"drover.dev/drover/coordinator/internal/httpapi"
	"drover.dev/drover/coordinator/internal/overview"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/telemetry"
	"drover.dev/drover/pkg/agentapi"
)

func (a *App) wireOperator() error {
	operator := &httpapi.Service{
		Store: a.Store, View: a.View, Presence: a.Presence, Accounts: a.Accounts, Fleets: a.Fleets, Desk: a.Desk, ScaleUp: a.ScaleUp, Guard: a.Guard,
		Warnings: []func() []string{a.TrustWarnings},
	}
	operator.Register(a.api)
	summary := &overview.Service{Store: a.Store, View: a.View}
	metrics := &telemetry.Service{Store: a.Store, View: a.View, Presence: a.Presence, Status: operator.Status, Capacity: summary.Capacity}
	summary.Register(a.api)
	metrics.Register(a.api)
	a.open.Handle("GET "+agentapi.PathTenants, a.Agents.Enrolled(summary.ServeTenants))
	a.open.Handle("GET /metrics", access.NewGuard(access.Config{
		Store: a.Store, Key: a.Key, Next: metrics.Handler(), AnyMember: true, Effect: func(*http.Request) rest.Effect { return rest.Reads },
	}))
	a.open.Handle("GET /debug/pprof/", access.NewGuard(access.Config{
		Store: a.Store, Key: a.Key, Next: telemetry.Profiles(), Effect: func(*http.Request) rest.Effect { return rest.ReadsSecrets },
	}))
	dashboard.Register(a.open)
	a.tidying = append(a.tidying, summary.RecordCosts)
	return nil
}
