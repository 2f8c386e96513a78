package app

import (
	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/ingress"
	"drover.dev/drover/coordinator/internal/market"
	"drover.dev/drover/coordinator/internal/orphans"
)

// cloudParts talk to the clouds.
type cloudParts struct {
	Accounts *accounts.Accounts
	Market   *market.Market
}

func (a *App) wireClouds() error {
	a.Accounts = accounts.New(a.Store, a.Key, a.NewDriver)
	a.Market = market.New(a.Store, a.Accounts)
	a.always = append(a.always, a.Market.Run)
	a.tidying = append(a.tidying, (&orphans.Sweeper{Store: a.Store, View: a.View, Accounts: a.Accounts}).Run)
	a.leading = append(a.leading, (&ingress.Controller{Store: a.Store, Accounts: a.Accounts}).Run, (&ingress.Addresser{Store: a.Store, View: a.View}).Run)
	return nil
}
