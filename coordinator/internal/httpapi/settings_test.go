package httpapi_test

import (
	"net/http"
	"testing"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/api"
)

func TestADryRunOfSettingsChecksThemAndStoresNothing(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		settings := r.MustCall[api.Settings](http.MethodGet, "/v1/settings", nil)
		settings.Spec.Currency = api.USD
		if _, err := r.Call[api.Settings](http.MethodPut, "/v1/settings?dryRun=true", settings); api.StatusOf(err) != http.StatusUnprocessableEntity {
			r.Errorf("without an exchange rate: %v", err)
		}
		settings.Spec.Currency, settings.Spec.Limits.Machines = api.EUR, new(3)
		r.MustCall[api.Settings](http.MethodPut, "/v1/settings?dryRun=true", settings)
		if stored := r.MustCall[api.Settings](http.MethodGet, "/v1/settings", nil); stored.Spec.Limits.Machines != nil {
			r.Errorf("stored %+v", stored.Spec)
		}
	})
}
