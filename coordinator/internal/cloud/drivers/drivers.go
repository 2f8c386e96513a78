// Package drivers picks the driver for a provider.
package drivers

import (
	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/cloud/hetzner"
	"drover.dev/drover/pkg/api"
)

// New returns a driver without calling the cloud.
func New(provider api.Provider, cfg cloud.Config) (cloud.Driver, error) {
	if provider == api.Hetzner {
		return hetzner.New(cfg)
	}
	return nil, api.Invalid("provider", "there is no driver for %q: use hetzner", provider)
}
