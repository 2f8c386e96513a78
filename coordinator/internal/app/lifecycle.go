package app

import (
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/repair"
	"drover.dev/drover/coordinator/internal/successor"
)

func (a *App) wireLifecycle() error {
	machines := &lifecycle.Controller{
		Store: a.Store, View: a.View, Presence: a.Presence, Accounts: a.Accounts, Market: a.Market, Desk: a.Desk, Drainer: a.Drainer,
		Guard: a.Guard, Survey: a.Survey, HoldEvictions: a.ScaleDown.HoldsEvictions,
	}
	a.leading = append(a.leading, machines.Run,
		(&successor.Controller{Store: a.Store, Survey: a.Survey}).Run,
		(&repair.Controller{Store: a.Store, View: a.View, Presence: a.Presence, Guard: a.Guard}).Run,
		(&repair.Roll{Store: a.Store, View: a.View, Presence: a.Presence, Accounts: a.Accounts}).Run)
	return nil
}
