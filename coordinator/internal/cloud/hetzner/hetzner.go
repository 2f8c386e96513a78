// Package hetzner is the driver for Hetzner Cloud.
package hetzner

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/version"
)

// Driver works in one Hetzner project.
type Driver struct {
	cfg       cloud.Config
	client    *hcloud.Client
	actions   *actions
	images    cloud.Memo[imageKey, *hcloud.Image]
	sshKeys   cloud.Memo[api.SSHKey, *hcloud.SSHKey]
	firewalls cloud.Memo[string, *hcloud.Firewall]
	networks  cloud.Memo[string, *hcloud.Network]
	balancers cloud.Memo[string, *hcloud.LoadBalancer]
	catalog   cloud.Memo[struct{}, catalog]
}

// New returns a driver without calling the cloud.
func New(cfg cloud.Config) (cloud.Driver, error) {
	token := strings.TrimSpace(cfg.Credentials.Token)
	if cfg.Ambient {
		token = strings.TrimSpace(os.Getenv("HCLOUD_TOKEN"))
	}
	if token == "" {
		return nil, api.Invalid("credentials.token", "missing: give a Hetzner API token with read and write access, or for an ambient account set HCLOUD_TOKEN for the coordinator")
	}
	options := []hcloud.ClientOption{
		hcloud.WithToken(token),
		hcloud.WithApplication("drover", version.Version),
		hcloud.WithHTTPClient(&http.Client{Transport: &gated{next: cmp.Or(cfg.Transport, http.DefaultTransport)}, Timeout: 2 * time.Minute}),
		// The SDK would repeat a create behind our back, and so hide that its outcome is unknown.
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
	}
	if cfg.Endpoint != "" {
		options = append(options, hcloud.WithEndpoint(cfg.Endpoint))
	}
	client := hcloud.NewClient(options...)
	d := &Driver{cfg: cfg, client: client, actions: followActions(client)}
	d.catalog.Life = cloud.PriceLife
	return d, nil
}

// gated makes every caller wait once the project's calls are used up.
type gated struct {
	next http.RoundTripper
	gate cloud.Gate
}

func (g *gated) RoundTrip(r *http.Request) (response *http.Response, err error) {
	err = g.gate.Pass(r.Context(), func() (err error) {
		response, err = g.next.RoundTrip(r) //nolint:bodyclose // the caller's to close
		if err == nil && response.StatusCode == http.StatusTooManyRequests {
			return cloud.ErrThrottled
		}
		return err
	})
	if response != nil {
		return response, nil
	}
	return nil, err
}

// ours selects what this cluster has made, with more conditions if there are any.
func (d *Driver) ours(more ...string) hcloud.ListOpts {
	return hcloud.ListOpts{PerPage: 50, LabelSelector: strings.Join(append(more, cloud.TagCluster+"="+string(d.cfg.Cluster)), ",")}
}

func parseID[T ~string](text T) (int64, error) {
	id, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, cloud.Invalid("%q is not a Hetzner ID", text)
	}
	return id, nil
}

// unlessGone classifies the error of a removal, for which "not found" is success.
func unlessGone(err error) error {
	if hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
		return nil
	}
	return classify(err)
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
	"token_readonly":                      cloud.ErrDenied,
	hcloud.ErrorCodeInvalidServerType:     cloud.ErrInvalid,
	hcloud.ErrorCodeInvalidInput:          cloud.ErrInvalid,
	hcloud.ErrorCodeNotFound:              cloud.ErrInvalid,
}

// classify adds what a refusal means for the caller.
func classify(err error) error {
	if refusal, ok := errors.AsType[hcloud.Error](err); ok {
		return cloud.Meaning(meanings[refusal.Code], err)
	}
	return err
}
