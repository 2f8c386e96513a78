// Package aws is the driver for Amazon EC2.
package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// homeRegion serves the price list, and is open to every account.
const homeRegion = "us-east-1"

// Driver works in one AWS account.
type Driver struct {
	cfg     cloud.Config
	sdk     aws.Config
	pricing *pricing.Client

	mu      sync.Mutex
	regions map[api.Region]*region
}

// region holds the clients of one region, and what is remembered of it.
type region struct {
	name   api.Region
	cfg    *cloud.Config
	ec2    *ec2.Client
	elb    *elb.Client
	quotas *servicequotas.Client

	instances cloud.Poller[string, types.Instance]
	catalog   cloud.Memo[struct{}, catalog]
	spot      cloud.Memo[struct{}, map[placed]api.Money]
	subnets   cloud.Memo[string, []types.Subnet]
	images    cloud.Memo[imageKey, types.Image]
	groups    cloud.Memo[groupKey, string]
	keyPairs  cloud.Memo[string, string]
	threads   cloud.Memo[api.InstanceType, *types.CpuOptionsRequest]
	balancers cloud.Memo[string, elbtypes.TargetGroup]
}

// New returns a driver without calling the cloud.
func New(cfg cloud.Config) (cloud.Driver, error) {
	sdk, err := identity(&cfg)
	if err != nil {
		return nil, err
	}
	sdk.Region, sdk.AppID = cmp.Or(sdk.Region, homeRegion), "drover"
	sdk.HTTPClient = ownBody{&http.Client{Transport: cfg.Transport, Timeout: time.Minute}}
	// The SDK takes a stock-out for a passing failure, and would hide that an earlier try's outcome is unknown.
	sdk.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	sdk.RetryMaxAttempts = 0
	sdk.APIOptions = append(sdk.APIOptions, new(gates).install)
	if cfg.Endpoint != "" {
		sdk.BaseEndpoint = &cfg.Endpoint
	}
	prices := pricing.NewFromConfig(sdk, func(o *pricing.Options) { o.Region = homeRegion })
	return &Driver{cfg: cfg, sdk: sdk, pricing: prices, regions: map[api.Region]*region{}}, nil
}

// identity looks at the coordinator's own host only for an ambient account.
func identity(cfg *cloud.Config) (aws.Config, error) {
	if cfg.Ambient {
		sdk, err := config.LoadDefaultConfig(context.Background(), config.WithSharedConfigProfile(cfg.Profile))
		if err != nil {
			return sdk, api.Invalid("ambient", "cannot read the coordinator's AWS configuration: %v", err)
		}
		sdk.Credentials = found{sdk.Credentials}
		return sdk, nil
	}
	id, secret := strings.TrimSpace(cfg.Credentials.AccessKeyID), strings.TrimSpace(cfg.Credentials.SecretAccessKey)
	if id == "" || secret == "" {
		return aws.Config{}, api.Invalid("credentials", "missing: give an AWS access key's ID and secret, or make the account ambient")
	}
	if strings.HasPrefix(id, "ASIA") {
		return aws.Config{}, api.Invalid("credentials", "this access key is a temporary one, and would expire: give a lasting one, or make the account ambient")
	}
	return aws.Config{Credentials: credentials.NewStaticCredentialsProvider(id, secret, "")}, nil
}

// found makes a lack of credentials a refusal: no call is sent without them.
type found struct{ aws.CredentialsProvider }

func (f found) Retrieve(ctx context.Context) (aws.Credentials, error) {
	keys, err := f.CredentialsProvider.Retrieve(ctx)
	if err != nil && !errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%w: %w", cloud.ErrDenied, err)
	}
	return keys, err
}

func (d *Driver) in(name api.Region) *region {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.regions[name] == nil {
		sdk := d.sdk.Copy()
		sdk.Region = string(name)
		r := &region{name: name, cfg: &d.cfg, ec2: ec2.NewFromConfig(sdk), elb: elb.NewFromConfig(sdk), quotas: servicequotas.NewFromConfig(sdk)}
		r.catalog.Life, r.spot.Life = catalogLife, cloud.PriceLife
		r.followInstances()
		d.regions[name] = r
	}
	return d.regions[name]
}

// Regions lists those that the account has turned on.
func (d *Driver) Regions(ctx context.Context) (regions []api.Region, err error) {
	out, err := d.in(api.Region(d.sdk.Region)).ec2.DescribeRegions(ctx, &ec2.DescribeRegionsInput{})
	if err != nil {
		return nil, err
	}
	for _, r := range out.Regions {
		regions = append(regions, api.Region(aws.ToString(r.RegionName)))
	}
	return regions, nil
}

// pager is any of the SDK's paginators.
type pager[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (*Page, error)
}

// all returns the items of every page, or none.
func all[Page, Options, Item any](ctx context.Context, pages pager[Page, Options], of func(*Page) []Item) (items []Item, err error) {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		items = append(items, of(page)...)
	}
	return items, nil
}
