package hetzner

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"drover.dev/drover/pkg/api"
)

// DefaultOffers is a small made-up price list in Hetzner's style, the address included.
func DefaultOffers() (offers []api.Offer) {
	for _, region := range []api.Region{"hel1", "fsn1"} {
		for _, t := range []struct {
			name   api.InstanceType
			arch   api.Arch
			cpu    int
			memory api.MiB
			price  float64
		}{
			{"cx23", api.AMD64, 2, 4096, 0.010}, {"cx33", api.AMD64, 4, 8192, 0.016}, {"cx43", api.AMD64, 8, 16384, 0.030},
			{"cx53", api.AMD64, 16, 32768, 0.055}, {"cax11", api.ARM64, 2, 4096, 0.009}, {"cax21", api.ARM64, 4, 8192, 0.015},
			{"cax41", api.ARM64, 16, 32768, 0.052}, {"ccx13", api.AMD64, 2, 8192, 0.070}, {"ccx43", api.AMD64, 16, 65536, 0.450},
		} {
			offers = append(offers, api.Offer{
				Provider: api.Hetzner, Region: region, Zone: api.Zone(region), InstanceType: t.name, CapacityType: api.OnDemand,
				Arch: t.arch, CPU: t.cpu, Memory: t.memory, DiskGiB: 20 * t.cpu, HourlyCost: api.MoneyFromFloat(t.price), Currency: api.EUR,
			})
		}
	}
	return offers
}

var architectures = map[api.Arch]string{api.AMD64: string(hcloud.ArchitectureX86), api.ARM64: string(hcloud.ArchitectureARM)}

func price(amount api.Money) schema.Price {
	return schema.Price{Net: amount.String(), Gross: amount.Times(1.19).String()}
}

func (a *API) locations() (locations []schema.Location) {
	for _, o := range a.Offers {
		if !slices.ContainsFunc(locations, func(l schema.Location) bool { return l.Name == string(o.Region) }) {
			locations = append(locations, schema.Location{ID: int64(len(locations) + 1), Name: string(o.Region), NetworkZone: "eu-central"})
		}
	}
	return locations
}

func (a *API) listLocations(w http.ResponseWriter, r *http.Request) {
	page(w, r, "locations", a.locations())
}

func serverType(o api.Offer) schema.ServerType {
	return schema.ServerType{
		Name: string(o.InstanceType), Cores: o.CPU, Memory: float32(o.Memory) / 1024, Disk: o.DiskGiB,
		Architecture: architectures[o.Arch], CPUType: "shared", StorageType: "local",
	}
}

func (a *API) listServerTypes(w http.ResponseWriter, r *http.Request) {
	var types []schema.ServerType
	index := map[api.InstanceType]int{}
	for _, o := range a.Offers {
		if _, seen := index[o.InstanceType]; !seen {
			index[o.InstanceType], types = len(types), append(types, serverType(o))
		}
		t := &types[index[o.InstanceType]]
		t.ID = int64(index[o.InstanceType] + 1)
		t.Locations = append(t.Locations, schema.ServerTypeLocation{Name: string(o.Region), Available: !o.SoldOut})
		t.Prices = append(t.Prices, schema.PricingServerTypePrice{Location: string(o.Region), PriceHourly: price(o.HourlyCost - a.AddressPrice)})
	}
	page(w, r, "server_types", types)
}

func (a *API) getPricing(w http.ResponseWriter, _ *http.Request) {
	ipv4 := schema.PricingPrimaryIP{Type: "ipv4"}
	for _, l := range a.locations() {
		ipv4.Prices = append(ipv4.Prices, schema.PricingPrimaryIPTypePrice{Location: l.Name, PriceHourly: price(a.AddressPrice)})
	}
	reply(w, http.StatusOK, schema.PricingGetResponse{Pricing: schema.Pricing{
		Currency: string(cmp.Or(a.Offers[0].Currency, api.EUR)), VATRate: "19.00",
		Image: schema.PricingImage{PricePerGBMonth: price(api.MoneyFromFloat(0.0143))}, PrimaryIPs: []schema.PricingPrimaryIP{ipv4},
	}})
}
