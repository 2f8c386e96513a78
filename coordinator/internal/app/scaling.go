package app

import (
	"drover.dev/drover/coordinator/internal/fleets"
	"drover.dev/drover/coordinator/internal/scaledown"
)

// scalingParts decide how many machines a Fleet keeps.
type scalingParts struct {
	Fleets *fleets.Service
}

func (a *App) wireScaling() error {
	a.Fleets = &fleets.Service{Store: a.Store, Accounts: a.Accounts, Market: a.Market}
	a.leading = append(a.leading, a.Fleets.Run, (&scaledown.Controller{Store: a.Store, Survey: a.Survey}).Run)
	return nil
}
