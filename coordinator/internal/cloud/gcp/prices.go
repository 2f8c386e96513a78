package gcp

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/api/cloudbilling/v1"
	"google.golang.org/api/compute/v1"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

const (
	computeEngine = "services/6F81-5844-456A"
	// priceLife is long because the list has tens of thousands of entries, and spot prices change once a day at most.
	priceLife = 6 * time.Hour
	// localSSDGiB is the size of each local disk that comes with a type.
	localSSDGiB = 375
)

// sku is an entry of the price list. Only its description says what it is for.
type sku struct {
	region api.Region
	name   string
	sold   api.CapacityType
}

// priceList has dollars for an hour, or for a month in the case of disks.
type priceList map[sku]api.Money

var usageTypes = map[string]api.CapacityType{"OnDemand": api.OnDemand, "Preemptible": api.Spot}

// skuName takes the place and the terms out of a description such as "Spot Preemptible N2 Instance Core running in Tokyo".
func skuName(description string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(description, "Spot Preemptible "), " in ")
	return strings.TrimSuffix(strings.TrimSuffix(name, " running"), " attached to Spot Preemptible VMs")
}

func (p priceList) add(entry *cloudbilling.Sku) {
	if entry.Category == nil || usageTypes[entry.Category.UsageType] == "" || len(entry.PricingInfo) == 0 {
		return
	}
	expression := entry.PricingInfo[len(entry.PricingInfo)-1].PricingExpression
	if expression == nil {
		return
	}
	// The dearest tier, because a free allowance is soon used up.
	var dearest api.Money
	for _, tier := range expression.TieredRates {
		if tier.UnitPrice != nil {
			dearest = max(dearest, api.Money(tier.UnitPrice.Units)*api.Unit+api.Money(tier.UnitPrice.Nanos))
		}
	}
	for _, region := range entry.ServiceRegions {
		key := sku{api.Region(region), skuName(entry.Description), usageTypes[entry.Category.UsageType]}
		p[key] = max(p[key], dearest)
	}
}

func (d *Driver) readPrices(ctx context.Context) (priceList, error) {
	return d.prices.Get(struct{}{}, func() (priceList, error) {
		list := priceList{}
		return list, d.reads.Pass(ctx, func() error {
			return classify(d.billing.Services.Skus.List(computeEngine).CurrencyCode(string(api.USD)).Pages(ctx, func(page *cloudbilling.ListSkusResponse) error {
				for _, entry := range page.Skus {
					list.add(entry)
				}
				return nil
			}))
		})
	})
}

// address returns the price of a public address, which is listed for the whole world.
func (p priceList) address(sold api.CapacityType) (price api.Money, known bool) {
	name := "External IP Charge on a Standard VM"
	if sold == api.Spot {
		name = "External IP Charge on a Spot Preemptible VM"
	}
	for _, usage := range usageTypes {
		if price, known = p[sku{"global", name, usage}]; known {
			break
		}
	}
	return price, known
}

// otherNames are for the types whose entries do not carry their family's name, by how the type's name begins.
var otherNames = map[string]string{"c2-": "Compute optimized", "m1-": "Memory-optimized Instance", "a3-megagpu-": "A3Plus Instance"}

// sharedCores is the part of a core that the burstable types pay for.
var sharedCores = map[string]float64{"e2-micro": 0.25, "e2-small": 0.5, "e2-medium": 1}

// entriesFor returns how the entries for a type's cores and memory may begin. Some types have their own.
func entriesFor(name string) []string {
	var own strings.Builder
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '-' }) {
		own.WriteString(strings.ToUpper(part[:1]) + part[1:])
	}
	entries := []string{own.String() + " Instance"}
	for prefix, entry := range otherNames {
		if strings.HasPrefix(name, prefix) {
			return append(entries, entry)
		}
	}
	for _, kind := range []string{"", " AMD", " Arm", " Predefined", " Memory-optimized"} {
		entries = append(entries, strings.ToUpper(familyOf(name))+kind+" Instance")
	}
	return entries
}

// machine adds up a type's cores, memory, GPUs and local disks. A type with a part that has no price is not offered.
func (p priceList) machine(t *compute.MachineType, region api.Region, sold api.CapacityType) (total api.Money, known bool) {
	add := func(name string, amount float64) bool {
		price, listed := p[sku{region, name, sold}]
		total += price.Times(amount)
		return listed
	}
	cores := float64(t.GuestCpus)
	if t.IsSharedCpu {
		cores = sharedCores[t.Name]
	}
	for _, entry := range entriesFor(t.Name) {
		if add(entry+" Core", cores) {
			known = add(entry+" Ram", float64(t.MemoryMb)/1024) && cores > 0
			break
		}
	}
	for _, a := range t.Accelerators {
		known = known && gpus[a.GuestAcceleratorType].sku != "" && add(gpus[a.GuestAcceleratorType].sku, float64(a.GuestAcceleratorCount))
	}
	if t.BundledLocalSsds != nil && t.BundledLocalSsds.PartitionCount > 0 {
		// Only beside GPUs are they of the usual size and price.
		known = known && len(t.Accelerators) > 0 && add("SSD backed Local Storage", float64(t.BundledLocalSsds.PartitionCount*localSSDGiB)/api.HoursPerMonth)
	}
	// GCP quotes a type's price to the millionth.
	return (total + 500) / 1000 * 1000, known
}

// SnapshotPrice returns the price of a snapshot that is kept in its region.
func (d *Driver) SnapshotPrice(ctx context.Context, region api.Region) (cloud.Price, error) {
	prices, err := d.readPrices(ctx)
	if err != nil {
		return cloud.Price{}, err
	}
	amount, known := prices[sku{region, "Storage PD Snapshot", api.OnDemand}]
	if !known {
		return cloud.Price{}, fmt.Errorf("the price list has no snapshots for %s", region)
	}
	return cloud.Price{Amount: amount, Currency: api.USD}, nil
}
