package app

import (
	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/fleets"
	"drover.dev/drover/coordinator/internal/scaledown"
)

// scalingParts decide how many machines a Fleet keeps.
type scalingParts struct {
	Fleets *fleets.Service
	guard  *disruption.Guard
}

// Guard returns the one disruption guard. It is made on first use, because areas that are wired earlier need it.
func (a *App) Guard() *disruption.Guard {
	if a.guard == nil {
		a.guard = disruption.NewGuard(a.View)
	}
	return a.guard
}

func (a *App) wireScaling() error {
	a.Fleets = &fleets.Service{Store: a.Store, Accounts: a.Accounts, Market: a.Market}
	a.leading = append(a.leading, a.Fleets.Run, (&scaledown.Controller{Store: a.Store, Survey: a.Survey}).Run)
	return nil
}
