package app

import (
	"context"

	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/repair"
	"drover.dev/drover/coordinator/internal/rollout"
	"drover.dev/drover/coordinator/internal/successor"
	"drover.dev/drover/pkg/api"
)

// lifecycleParts carry out what has been decided for a machine, and keep machines healthy and up to date.
type lifecycleParts struct {
	Updates *rollout.Service
	// holdEvictions may be set by a part that is wired later.
	holdEvictions func(*api.Machine) bool
}

func (a *App) wireLifecycle() error {
	machines := &lifecycle.Controller{
		Store: a.Store, View: a.View, Presence: a.Presence, Accounts: a.Accounts, Market: a.Market, Desk: a.Desk, Drainer: a.Drainer,
		Guard: a.Guard(), Survey: a.Survey,
	}
	a.Updates = &rollout.Service{
		Store: a.Store, View: a.View, Guard: a.Guard(), Presence: a.Presence, Accounts: a.Accounts,
		Check: func(ctx context.Context, f *api.Fleet) error { return a.Fleets.Apply(ctx, f, true) },
	}
	a.Updates.Register(a.api)
	drive := func(ctx context.Context) {
		machines.HoldEvictions = a.holdEvictions
		machines.Run(ctx)
	}
	a.leading = append(a.leading, drive, a.Updates.Run,
		(&successor.Controller{Store: a.Store, Survey: a.Survey}).Run,
		(&repair.Controller{Store: a.Store, View: a.View, Presence: a.Presence, Guard: a.Guard()}).Run,
		(&repair.Roll{Store: a.Store, View: a.View, Presence: a.Presence, Accounts: a.Accounts}).Run)
	return nil
}
