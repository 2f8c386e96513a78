package world

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/lab/emulator/clouds"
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
	if _, err := w.drover.ApplySettings(ctx, api.Settings{APIVersion: api.Version, Kind: api.KindSettings, Spec: settings}); err != nil {
		return err
	}
	var opened []*clouds.Emulated
	for _, provider := range w.options.Clouds {
		cloud, err := w.emulate(provider, listed)
		if err != nil {
			return err
		}
		opened, w.clouds[provider] = append(opened, cloud), cloud.Cloud
	}
	metadata, err := w.publish("metadata", http.HandlerFunc(w.serveMetadata))
	if err != nil {
		return err
	}
	for _, cloud := range opened {
		// The real metadata services know no TLS either.
		if err := w.addAccount(ctx, cloud, strings.Replace(metadata, "https:", "http:", 1)); err != nil {
			return fmt.Errorf("%s: %w", cloud.Provider, err)
		}
	}
	return nil
}

func (w *World) emulate(provider api.Provider, listed []api.Offer) (*clouds.Emulated, error) {
	offers := slices.DeleteFunc(slices.Clone(listed), func(o api.Offer) bool { return o.Provider != provider })
	if len(listed) > 0 && len(offers) == 0 {
		return nil, fmt.Errorf("%s has no row for %s: pass --cloud with the providers that it has", w.options.Catalog, provider)
	}
	cloud, err := clouds.Open(provider, w.backend, offers)
	if err != nil {
		return nil, err
	}
	for i := range cloud.Offers {
		// A real machine runs on the host's own processor.
		cloud.Offers[i].SoldOut = !w.options.Simulated && string(cloud.Offers[i].Arch) != runtime.GOARCH
	}
	return cloud, nil
}

func (w *World) addAccount(ctx context.Context, cloud *clouds.Emulated, metadata string) error {
	url, err := w.publish(string(cloud.Provider), cloud)
	if err != nil {
		return err
	}
	if _, err := w.drover.PutAccount(ctx, cloud.Account(url, metadata)); err != nil || w.options.NoFleets {
		return err
	}
	w.say("Applying the Fleet %s", cloud.Provider)
	_, err = w.drover.ApplyFleet(ctx, w.fleetOf(cloud.Provider, cloud.Offers))
	return err
}

// serveMetadata tells machines apart by their address, as a cloud does.
func (w *World) serveMetadata(reply http.ResponseWriter, r *http.Request) {
	caller, _ := netip.ParseAddrPort(r.RemoteAddr)
	for _, s := range w.servers() {
		if s.Spec.Metadata != nil && (s.Addresses.Public == caller.Addr() || s.Addresses.Private == caller.Addr()) {
			s.Spec.Metadata.ServeHTTP(reply, r)
			return
		}
	}
	http.NotFound(reply, r)
}

func (w *World) fleetOf(provider api.Provider, offers []api.Offer) api.Fleet {
	fleet := api.Fleet{APIVersion: api.Version, Kind: api.KindFleet, Metadata: api.FleetMeta{Name: api.FleetName(provider)}}
	fleet.Spec.Account, fleet.Spec.AllowBurstable = api.AccountName(provider), true
	fleet.Spec.ScaleDown = api.ScaleDown{After: new(idleTime), MinAge: new(idleTime), UsePaidTime: new(false)}
	for _, o := range offers {
		if !slices.Contains(fleet.Spec.Regions, o.Region) {
			fleet.Spec.Regions = append(fleet.Spec.Regions, o.Region)
		}
		if o.CapacityType == api.Spot {
			fleet.Spec.CapacityTypes = []api.CapacityType{api.Spot, api.OnDemand}
		}
	}
	if w.options.Simulated {
		fleet.Spec.Limits.Machines = new(api.Unlimited)
	}
	return fleet
}
