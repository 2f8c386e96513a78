package app

import (
	"drover.dev/drover/coordinator/internal/lifecycle"
)

// lifecycleParts carry out what has been decided for a machine.
type lifecycleParts struct{}

func (a *App) wireLifecycle() error {
	machines := &lifecycle.Controller{
		Store: a.Store, View: a.View, Presence: a.Presence, Accounts: a.Accounts, Market: a.Market, Desk: a.Desk, Drainer: a.Drainer,
		Guard: a.Guard(),
	}
	a.leading = append(a.leading, machines.Run)
	return nil
}
