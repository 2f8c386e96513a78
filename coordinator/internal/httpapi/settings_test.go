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
		settings := rig.Must[api.Settings](r, http.MethodGet, "/v1/settings", nil)
		settings.Spec.Currency = api.USD
		if _, err := rig.Call[api.Settings](r, http.MethodPut, "/v1/settings?dryRun=true", settings); api.StatusOf(err) != http.StatusUnprocessableEntity {
			r.Errorf("without an exchange rate: %v", err)
		}
		settings.Spec.Currency, settings.Spec.Limits.Machines = api.EUR, new(3)
		rig.Must[api.Settings](r, http.MethodPut, "/v1/settings?dryRun=true", settings)
		if stored := rig.Must[api.Settings](r, http.MethodGet, "/v1/settings", nil); stored.Spec.Limits.Machines != nil {
			r.Errorf("stored %+v", stored.Spec)
		}
	})
}
