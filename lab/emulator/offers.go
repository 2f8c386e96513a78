package emulator

import (
	"slices"

	"drover.dev/drover/pkg/api"
)

// UsualDiskGiB is the boot disk that the offers' prices include, in the clouds that bill for it apart.
const UsualDiskGiB = 40

// Extras are what a cloud bills beside the machine.
type Extras struct {
	// Address is for an hour, and Disk for a GiB and month.
	Address, Disk api.Money
}

// Hourly returns what the extras add to a machine's price.
func (e Extras) Hourly(diskGiB int) api.Money {
	return e.Address + e.Disk*api.Money(diskGiB)/api.HoursPerMonth
}

// Bare returns an offer's price without the extras.
func (e Extras) Bare(o api.Offer) api.Money { return o.HourlyCost - e.Hourly(UsualDiskGiB) }

// Fitted returns an offer as it is bought with a certain disk, and perhaps with half its threads.
func (e Extras) Fitted(o api.Offer, diskGiB int, halved bool) api.Offer {
	o.HourlyCost, o.DiskGiB = e.Bare(o)+e.Hourly(diskGiB), diskGiB
	if halved {
		o.CPU /= 2
	}
	return o
}

// Sell offers machines in two zones of a region, on demand and at a share of that as spot. Their prices are bare.
func (e Extras) Sell(machines []api.Offer, region api.Region, zones [2]api.Zone, spotShare float64) (offers []api.Offer) {
	for _, zone := range zones {
		for _, o := range machines {
			bare := o.HourlyCost
			o.Region, o.Zone, o.Currency = region, zone, api.USD
			o.CapacityType, o.HourlyCost = api.OnDemand, bare+e.Hourly(UsualDiskGiB)
			offers = append(offers, o)
			o.CapacityType, o.HourlyCost = api.Spot, bare.Times(spotShare)+e.Hourly(UsualDiskGiB)
			offers = append(offers, o)
		}
	}
	return offers
}

// Offer finds what a create call asks for.
func (c *Cloud) Offer(zone api.Zone, instanceType api.InstanceType, sold api.CapacityType) (api.Offer, bool) {
	for _, o := range c.Offers {
		if o.Zone == zone && o.InstanceType == instanceType && o.CapacityType == sold {
			return o, true
		}
	}
	return api.Offer{}, false
}

// Distinct returns the first of the offers for each key, leaving out those whose key is the zero value.
func Distinct[K comparable](offers []api.Offer, key func(api.Offer) K) []api.Offer {
	var zero K
	seen := map[K]bool{zero: true}
	return slices.DeleteFunc(slices.Clone(offers), func(o api.Offer) bool {
		drop := seen[key(o)]
		seen[key(o)] = true
		return drop
	})
}

// In returns the offers of a region.
func (c *Cloud) In(region api.Region) []api.Offer {
	return slices.DeleteFunc(slices.Clone(c.Offers), func(o api.Offer) bool { return o.Region != region })
}

// Regions lists where the cloud sells.
func (c *Cloud) Regions() (regions []api.Region) {
	for _, o := range Distinct(c.Offers, func(o api.Offer) api.Region { return o.Region }) {
		regions = append(regions, o.Region)
	}
	return regions
}

// Zones lists a region's zones.
func (c *Cloud) Zones(region api.Region) (zones []api.Zone) {
	for _, o := range Distinct(c.In(region), func(o api.Offer) api.Zone { return o.Zone }) {
		zones = append(zones, o.Zone)
	}
	return zones
}
