package hetzner

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

var architectures = map[hcloud.Architecture]api.Arch{hcloud.ArchitectureX86: api.AMD64, hcloud.ArchitectureARM: api.ARM64}

// catalog covers every location.
type catalog struct {
	types   []*hcloud.ServerType
	pricing schema.Pricing
}

func (d *Driver) readCatalog(ctx context.Context) (catalog, error) {
	return d.catalog.Get(struct{}{}, func() (c catalog, err error) {
		if c.types, err = d.client.ServerType.All(ctx); err == nil {
			c.pricing, err = d.pricing(ctx)
		}
		return c, classify(err)
	})
}

// Headroom is never known: the API does not tell a project's limits.
func (*Driver) Headroom(context.Context, api.Offer) (cloud.Headroom, error) {
	return cloud.Headroom{}, nil
}

// Offers lists a location's server types at their net price, primary IPv4 address included.
func (d *Driver) Offers(ctx context.Context, region api.Region, needs cloud.Needs) ([]api.Offer, error) {
	c, err := d.readCatalog(ctx)
	if err != nil {
		return nil, err
	}
	address, err := addressPrice(c.pricing, region)
	if err != nil {
		return nil, err
	}
	var offers []api.Offer
	for _, t := range c.types {
		location, net := soldIn(t, region)
		if location == nil || net == "" || architectures[t.Architecture] == "" || t.Disk < needs.DiskGiB {
			continue
		}
		price, err := api.ParseMoney(net)
		if err != nil {
			return nil, fmt.Errorf("price of %s: %w", t.Name, err)
		}
		offers = append(offers, api.Offer{
			Provider: api.Hetzner, Region: region, Zone: api.Zone(region),
			InstanceType: api.InstanceType(t.Name), CapacityType: api.OnDemand,
			Family: strings.TrimRight(t.Name, "0123456789"), Arch: architectures[t.Architecture],
			CPU: t.Cores, Memory: api.MiB(t.Memory * 1024), DiskGiB: t.Disk, MaxVolumes: 16, SoldOut: !location.Available,
			HourlyCost: price + address, Currency: api.Currency(c.pricing.Currency), BilledPer: api.Duration(time.Hour),
		})
	}
	return offers, nil
}

// pricing skips the SDK's conversion, which panics on a list with fewer kinds of floating than of primary address.
func (d *Driver) pricing(ctx context.Context) (schema.Pricing, error) {
	var body schema.PricingGetResponse
	request, err := d.client.NewRequest(ctx, http.MethodGet, "/pricing", nil)
	if err == nil {
		_, err = d.client.Do(request, &body)
	}
	return body.Pricing, err
}

func soldIn(t *hcloud.ServerType, region api.Region) (location *hcloud.ServerTypeLocation, net string) {
	for i, l := range t.Locations {
		if l.Location.Name == string(region) && (!l.IsDeprecated() || time.Now().Before(l.UnavailableAfter())) {
			location = &t.Locations[i]
		}
	}
	for _, p := range t.Pricings {
		if p.Location.Name == string(region) {
			net = p.Hourly.Net
		}
	}
	return location, net
}

func addressPrice(pricing schema.Pricing, region api.Region) (api.Money, error) {
	for _, kind := range pricing.PrimaryIPs {
		for _, p := range kind.Prices {
			if kind.Type == "ipv4" && p.Location == string(region) {
				return api.ParseMoney(p.PriceHourly.Net)
			}
		}
	}
	return 0, nil
}
