package world

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/emulator/hetzner"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/catalog"
)

// idleTime is short, so that a demo does not have to wait for a scale-down.
const idleTime = api.Duration(15 * time.Second)

func (w *World) readCatalog() ([]api.Offer, error) {
	if w.options.Catalog == "" {
		return nil, nil
	}
	file, err := os.Open(w.options.Catalog)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return catalog.Read(w.options.Catalog, file)
}

func (w *World) openClouds(ctx context.Context) error {
	listed, err := w.readCatalog()
	if err != nil {
		return err
	}
	settings := api.SettingsSpec{Currency: api.EUR, ExchangeRates: map[api.Currency]float64{api.USD: 0.85}}
	if len(listed) > 0 {
		settings.Scheduling.Reserved = &api.Reserved{CPU: resource.MustParse("100m"), Memory: resource.MustParse("512Mi")}
		if listed[0].Currency == api.USD {
			settings.Currency, settings.ExchangeRates = api.USD, map[api.Currency]float64{api.EUR: 1 / 0.85}
		}
	}
	if _, err := w.drover.ApplySettings(ctx, api.Settings{TypeMeta: api.TypeMeta{APIVersion: api.Version, Kind: api.KindSettings}, Spec: settings}); err != nil {
		return err
	}
	for _, provider := range w.options.Clouds {
		offers := slices.DeleteFunc(slices.Clone(listed), func(o api.Offer) bool { return o.Provider != provider })
		if len(listed) > 0 && len(offers) == 0 {
			return fmt.Errorf("%s has no row for %s: pass --cloud with the providers that it has", w.options.Catalog, provider)
		}
		if err := w.openCloud(ctx, provider, offers); err != nil {
			return fmt.Errorf("%s: %w", provider, err)
		}
	}
	return nil
}

func (w *World) openCloud(ctx context.Context, provider api.Provider, offers []api.Offer) error {
	if provider != api.Hetzner {
		return errors.New("the lab has no emulator for it: use hetzner")
	}
	cloud := &emulator.Cloud{Backend: w.backend, Offers: offers}
	served := hetzner.New(cloud)
	if len(offers) == 0 {
		cloud.Offers, served.AddressPrice = hetzner.DefaultOffers(), api.MoneyFromFloat(0.001)
	}
	for i := range cloud.Offers {
		// A real machine runs on the host's own processor.
		cloud.Offers[i].SoldOut = !w.options.Simulated && string(cloud.Offers[i].Arch) != runtime.GOARCH
	}
	w.clouds[provider] = cloud
	url, err := w.publish(string(provider), served)
	if err != nil {
		return err
	}
	account := api.Account{Name: api.AccountName(provider), Provider: provider, Endpoint: url + "/v1"}
	if _, err := w.drover.PutAccount(ctx, api.AccountRequest{Account: account, Credentials: api.Credentials{Token: hetzner.Token}}); err != nil || w.options.NoFleets {
		return err
	}
	w.say("Applying the Fleet %s", provider)
	_, err = w.drover.ApplyFleet(ctx, w.fleetOf(provider, cloud.Offers))
	return err
}

func (w *World) fleetOf(provider api.Provider, offers []api.Offer) api.Fleet {
	fleet := api.Fleet{TypeMeta: api.TypeMeta{APIVersion: api.Version, Kind: api.KindFleet}, Metadata: api.FleetMeta{Name: api.FleetName(provider)}}
	fleet.Spec.Account, fleet.Spec.AllowBurstable = api.AccountName(provider), true
	fleet.Spec.ScaleDown = api.ScaleDown{After: new(idleTime), MinAge: new(idleTime), UsePaidTime: new(false)}
	for _, o := range offers {
		if !slices.Contains(fleet.Spec.Regions, o.Region) {
			fleet.Spec.Regions = append(fleet.Spec.Regions, o.Region)
		}
	}
	if w.options.Simulated {
		fleet.Spec.Limits.Machines = new(api.Unlimited)
	}
	return fleet
}
