package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

func (s *Service) settings() api.Settings {
	return api.Settings{APIVersion: api.Version, Kind: api.KindSettings, Spec: records.SettingsOf(s.Store.State())}
}

func (s *Service) registerSettings(a huma.API) {
	rest.Handle(a, rest.Route{ID: "getSettings", Method: http.MethodGet, Path: "/v1/settings", Summary: "Read the cluster-wide settings"},
		func(context.Context, *rest.None) (api.Settings, error) { return s.settings(), nil })

	type put struct {
		DryRun bool `query:"dryRun" doc:"Check the settings and store nothing."`
		Body   api.Settings
	}
	rest.Handle(a, rest.Route{ID: "putSettings", Method: http.MethodPut, Path: "/v1/settings", Summary: "Replace the cluster-wide settings"},
		func(ctx context.Context, in *put) (api.Settings, error) {
			if err := in.Body.Validate(); err != nil {
				return api.Settings{}, err
			}
			err := records.Change(ctx, s.Store, in.DryRun, func(tx *store.Tx) error { return putSettings(tx, in.Body.Spec) })
			return s.settings(), err
		})
}

// putSettings keeps every price in the store in one currency.
func putSettings(tx *store.Tx, spec api.SettingsSpec) error {
	old := records.SettingsOf(tx.State)
	spec.Currency = cmp.Or(spec.Currency, old.Currency)
	inUse := len(records.Fleets.All(tx.State)) > 0
	rate, known := spec.Rate(old.Currency)
	if inUse && !known {
		return api.Invalid("spec.exchangeRates", "the cluster's costs are in %s so far: give a rate for it", old.Currency)
	}
	for currency := range old.ExchangeRates {
		if _, known := spec.Rate(currency); inUse && !known {
			return api.Invalid("spec.exchangeRates", "a Fleet may be priced in %s: keep a rate for it", currency)
		}
	}
	repriced := func(m *api.Machine) bool { return m.SelfManaged() || m.Currency == spec.Currency || !known }
	for _, m := range slices.DeleteFunc(records.Machines.All(tx.State), repriced) {
		records.EditMachine(tx, m, func(m *api.Machine) {
			m.HourlyCost, m.Currency = m.HourlyCost.Times(rate), spec.Currency
			if m.Suspension != nil {
				m.Suspension.HourlyCost = m.Suspension.HourlyCost.Times(rate)
			}
		})
	}
	records.PutSettings(tx, spec)
	return nil
}
