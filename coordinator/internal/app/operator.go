package app

import (
	"drover.dev/drover/coordinator/internal/httpapi"
)

// operatorParts answer operators.
type operatorParts struct {
	Operator *httpapi.Service
}

func (a *App) wireOperator() error {
	a.Operator = &httpapi.Service{
		Store: a.Store, View: a.View, Presence: a.Presence, Accounts: a.Accounts, Fleets: a.Fleets, Desk: a.Desk, ScaleUp: a.ScaleUp, Guard: a.Guard(),
	}
	a.Operator.Register(a.api)
	return nil
}
