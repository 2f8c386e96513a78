// Package gcp is the driver for Google Compute Engine.
package gcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"golang.org/x/time/rate"
	"google.golang.org/api/cloudbilling/v1"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/version"
)

// callTime is above the two minutes for which a wait for an operation may block.
const callTime = 150 * time.Second

// Driver works in one GCP project.
type Driver struct {
	cfg     cloud.Config
	project string
	compute *compute.Service
	billing *cloudbilling.APIService
	// Each of these groups of methods has a rate limit of its own.
	reads, writes, waits cloud.Gate

	prices    cloud.Memo[struct{}, priceList]
	zones     cloud.Memo[api.Region, []api.Zone]
	types     cloud.Memo[api.Zone, []*compute.MachineType]
	images    cloud.Memo[imageKey, *compute.Image]
	subnets   cloud.Memo[subnetKey, *compute.Subnetwork]
	firewalls cloud.Memo[firewallKey, struct{}]
}

// New returns a driver. It calls nothing, except that for an ambient account it may ask whether this host is on GCP.
func New(cfg cloud.Config) (cloud.Driver, error) {
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Transport: cfg.Transport, Timeout: time.Minute})
	identity, err := identify(ctx, &cfg)
	if err != nil {
		return nil, err
	}
	d := &Driver{cfg: cfg, project: cmp.Or(cfg.Project, identity.ProjectID)}
	if d.project == "" {
		return nil, api.Invalid("project", "missing: the credentials name no project, so give one")
	}
	for _, gate := range []*cloud.Gate{&d.reads, &d.writes, &d.waits} {
		// No minute holds more than the 1,500 calls that the lowest limit allows.
		gate.Pace = rate.NewLimiter(20, 200)
	}
	d.prices.Life = priceLife
	client := option.WithHTTPClient(&http.Client{Transport: &oauth2.Transport{Source: identity.TokenSource, Base: cfg.Transport}, Timeout: callTime})
	forCompute, forBilling := []option.ClientOption{client}, []option.ClientOption{client}
	if cfg.Endpoint != "" {
		root := strings.TrimSuffix(cfg.Endpoint, "/")
		forCompute, forBilling = append(forCompute, option.WithEndpoint(root+"/compute/v1/")), append(forBilling, option.WithEndpoint(root+"/"))
	}
	var computeErr, billingErr error
	d.compute, computeErr = compute.NewService(ctx, forCompute...)
	d.billing, billingErr = cloudbilling.NewService(ctx, forBilling...)
	if err := errors.Join(computeErr, billingErr); err != nil {
		return nil, err
	}
	d.compute.UserAgent = "drover/" + version.Version
	return d, nil
}

// identify looks at the coordinator's own host only for an ambient account.
func identify(ctx context.Context, cfg *cloud.Config) (*google.Credentials, error) {
	if cfg.Ambient {
		identity, err := google.FindDefaultCredentials(ctx, compute.CloudPlatformScope)
		if err != nil {
			return nil, api.Invalid("ambient", "the coordinator's host has no GCP credentials: %v", err)
		}
		return identity, nil
	}
	// Other kinds of file can name programs to run and files to read. The error is left out, as it may quote the key.
	identity, err := google.CredentialsFromJSONWithType(ctx, []byte(cfg.Credentials.ServiceAccountKey), google.ServiceAccount, compute.CloudPlatformScope)
	if err != nil {
		return nil, api.Invalid("credentials", "not a service account's key: give the JSON file that GCP made, or make the account ambient")
	}
	return identity, nil
}

// Regions lists the project's regions.
func (d *Driver) Regions(ctx context.Context) ([]api.Region, error) {
	return all(ctx, d, d.compute.Regions.List(d.project).Pages, func(page *compute.RegionList) (regions []api.Region) {
		for _, r := range page.Items {
			regions = append(regions, api.Region(r.Name))
		}
		return regions
	})
}

func (d *Driver) region(ctx context.Context, name api.Region) (*compute.Region, error) {
	return call(ctx, &d.reads, d.compute.Regions.Get(d.project, string(name)).Context(ctx).Do)
}

func (d *Driver) zonesOf(ctx context.Context, name api.Region) ([]api.Zone, error) {
	return d.zones.Get(name, func() (zones []api.Zone, err error) {
		region, err := d.region(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, link := range region.Zones {
			zones = append(zones, api.Zone(path.Base(link)))
		}
		return zones, nil
	})
}

func timeOf(text string) time.Time {
	at, _ := time.Parse(time.RFC3339, text) // only shown
	return at
}
