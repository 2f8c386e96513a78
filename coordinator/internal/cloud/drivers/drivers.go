// Package drivers picks the driver for a provider.
package drivers

import (
	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/cloud/aws"
	"drover.dev/drover/coordinator/internal/cloud/gcp"
	"drover.dev/drover/coordinator/internal/cloud/hetzner"
	"drover.dev/drover/pkg/api"
)

// New returns a driver without calling the cloud's API.
func New(provider api.Provider, cfg cloud.Config) (cloud.Driver, error) {
	switch provider {
	case api.Hetzner:
		return hetzner.New(cfg)
	case api.AWS:
		return aws.New(cfg)
	case api.GCP:
		return gcp.New(cfg)
	}
	return nil, api.Invalid("provider", "there is no driver for %q: use hetzner, aws or gcp", provider)
}
