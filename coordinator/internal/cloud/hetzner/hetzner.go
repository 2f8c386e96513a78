// Package hetzner is the driver for Hetzner Cloud.
package hetzner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/version"
)

const (
	labelCluster = "drover.dev/cluster"
	labelMachine = "drover.dev/machine"
)

// Driver works in one Hetzner project.
type Driver struct {
	cfg       cloud.Config
	client    *hcloud.Client
	actions   *poller
	images    cloud.Memo[imageKey, *hcloud.Image]
	sshKeys   cloud.Memo[string, *hcloud.SSHKey]
	firewalls cloud.Memo[api.FleetName, *hcloud.Firewall]
}

// New returns a driver without calling the cloud.
func New(cfg cloud.Config) (cloud.Driver, error) {
	token := strings.TrimSpace(cfg.Credentials.Token)
	if token == "" {
		return nil, api.Invalid("credentials.token", "missing: give a Hetzner API token with read and write access")
	}
	options := []hcloud.ClientOption{
		hcloud.WithToken(token),
		hcloud.WithApplication("drover", version.Version),
		hcloud.WithHTTPClient(&http.Client{Transport: cfg.Transport, Timeout: time.Minute}),
		// The SDK would repeat a create behind our back, and so hide that its outcome is unknown.
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
	}
	if cfg.Endpoint != "" {
		options = append(options, hcloud.WithEndpoint(cfg.Endpoint))
	}
	client := hcloud.NewClient(options...)
	return &Driver{cfg: cfg, client: client, actions: newPoller(client)}, nil
}

// Regions lists Hetzner's locations.
func (d *Driver) Regions(ctx context.Context) ([]api.Region, error) {
	locations, err := d.client.Location.All(ctx)
	regions := make([]api.Region, len(locations))
	for i, location := range locations {
		regions[i] = api.Region(location.Name)
	}
	return regions, classify(err)
}

var meanings = map[hcloud.ErrorCode]error{
	hcloud.ErrorCodeResourceUnavailable:   cloud.ErrNoStock,
	hcloud.ErrorCodePlacementError:        cloud.ErrNoStock,
	hcloud.ErrorCodeMaintenance:           cloud.ErrNoStock,
	hcloud.ErrorCodeResourceLimitExceeded: cloud.ErrQuota,
	hcloud.ErrorCodeRateLimitExceeded:     cloud.ErrThrottled,
	hcloud.ErrorCodeUnauthorized:          cloud.ErrDenied,
	hcloud.ErrorCodeForbidden:             cloud.ErrDenied,
	hcloud.ErrorCodeInvalidInput:          cloud.ErrInvalid,
	hcloud.ErrorCodeNotFound:              cloud.ErrInvalid,
}

// classify adds what a refusal means for the caller.
func classify(err error) error {
	if refusal, ok := errors.AsType[hcloud.Error](err); ok && meanings[refusal.Code] != nil {
		return fmt.Errorf("%w: %w", meanings[refusal.Code], err)
	}
	return err
}
