// Package clouds opens the emulator of a provider.
package clouds

import (
	"fmt"
	"net/http"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/emulator/aws"
	"drover.dev/drover/lab/emulator/gcp"
	"drover.dev/drover/lab/emulator/hetzner"
	"drover.dev/drover/pkg/api"
)

// Providers lists those that have an emulator.
var Providers = []api.Provider{api.Hetzner, api.AWS, api.GCP}

// API is a cloud's wire format.
type API interface {
	http.Handler
	// Leftovers names all that was made through the API and is still there, but for servers and snapshots.
	Leftovers() []string
}

// Emulated is one account in one cloud.
type Emulated struct {
	*emulator.Cloud
	API
	Provider api.Provider
}

// Open sells the offers at their price alone, or with none given, a small list with disk and address priced apart.
func Open(provider api.Provider, machines backend.Backend, offers []api.Offer) (*Emulated, error) {
	e := &Emulated{Cloud: &emulator.Cloud{Backend: machines, Offers: offers}, Provider: provider}
	own := len(offers) == 0
	switch provider {
	case api.Hetzner:
		served := hetzner.New(e.Cloud)
		if e.API = served; own {
			e.Offers, served.AddressPrice = hetzner.DefaultOffers(), api.MoneyFromFloat(0.001)
		}
	case api.AWS:
		var extras emulator.Extras
		if own {
			e.Offers, extras = aws.DefaultOffers(), aws.DefaultExtras
		}
		served := aws.New(e.Cloud)
		e.API, served.Extras = served, extras
	case api.GCP:
		served := gcp.New(e.Cloud)
		if e.API = served; own {
			e.Offers, served.Extras, served.Rates = gcp.DefaultOffers(), gcp.DefaultExtras, gcp.DefaultRates
		}
	default:
		return nil, fmt.Errorf("the lab has no emulator for %q: use hetzner, aws or gcp", provider)
	}
	return e, nil
}

// Account returns an account, named after the provider, for an API and a metadata service at the given URLs.
func (e *Emulated) Account(url, metadata string) api.AccountRequest {
	r := api.AccountRequest{Name: api.AccountName(e.Provider), Provider: e.Provider, Endpoint: url, MetadataEndpoint: metadata}
	switch e.Provider {
	case api.AWS:
		r.Credentials = api.Credentials{AccessKeyID: aws.AccessKeyID, SecretAccessKey: "lab-aws-secret"} //nolint:gosec // opens nothing but the emulator
	case api.GCP:
		r.Credentials = gcp.Credentials(url)
	default:
		r.Endpoint, r.MetadataEndpoint, r.Credentials.Token = url+"/v1", "", hetzner.Token
	}
	return r
}
