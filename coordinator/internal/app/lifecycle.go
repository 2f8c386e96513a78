package app

import (
	"context"

	"drover.dev/drover/coordinator/internal/lifecycle"
)

// lifecycleParts carry out what has been decided for a machine.
type lifecycleParts struct {
	// drainGates takes more gates from any part's wiring.
	drainGates []lifecycle.Gate
}

func (a *App) wireLifecycle() error {
	machines := &lifecycle.Controller{
		Store: a.Store, View: a.View, Presence: a.Presence, Accounts: a.Accounts, Market: a.Market, Desk: a.Desk, Drainer: a.Drainer,
	}
	a.leading = append(a.leading, func(ctx context.Context) {
		machines.Gates = a.drainGates
		machines.Run(ctx)
	})
	return nil
}
