package hetzner

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"drover.dev/drover/pkg/api"
)

var architectures = map[hcloud.Architecture]api.Arch{hcloud.ArchitectureX86: api.AMD64, hcloud.ArchitectureARM: api.ARM64}

// Offers lists a location's server types at their net price, primary IPv4 address included.
func (d *Driver) Offers(ctx context.Context, region api.Region) ([]api.Offer, error) {
	types, err := d.client.ServerType.All(ctx)
	if err != nil {
		return nil, classify(err)
	}
	pricing, _, err := d.client.Pricing.Get(ctx)
	if err != nil {
		return nil, classify(err)
	}
	address, err := addressPrice(pricing, region)
	if err != nil {
		return nil, err
	}
	var offers []api.Offer
	for _, t := range types {
		location, net := soldIn(t, region)
		if location == nil || net == "" || architectures[t.Architecture] == "" {
			continue
		}
		price, err := api.ParseMoney(net)
		if err != nil {
			return nil, fmt.Errorf("price of %s: %w", t.Name, err)
		}
		offers = append(offers, api.Offer{
			OfferKey: api.OfferKey{
				Provider: api.Hetzner, Region: region, Zone: api.Zone(region),
				InstanceType: api.InstanceType(t.Name), CapacityType: api.OnDemand,
			},
			Family: strings.TrimRight(t.Name, "0123456789"), Arch: architectures[t.Architecture],
			CPU: t.Cores, Memory: api.MiB(t.Memory * 1024), DiskGiB: t.Disk, MaxVolumes: 16, SoldOut: !location.Available,
			HourlyCost: price + address, Currency: api.Currency(pricing.Currency), BilledPer: api.Duration(time.Hour),
		})
	}
	return offers, nil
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

func addressPrice(pricing hcloud.Pricing, region api.Region) (api.Money, error) {
	for _, kind := range pricing.PrimaryIPs {
		for _, p := range kind.Pricings {
			if kind.Type == "ipv4" && p.Location == string(region) {
				return api.ParseMoney(p.Hourly.Net)
			}
		}
	}
	return 0, nil
}
