package gcp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

func (d *Driver) machineTypes(ctx context.Context, zone api.Zone) ([]*compute.MachineType, error) {
	return d.types.Get(zone, func() ([]*compute.MachineType, error) {
		return all(ctx, d, d.compute.MachineTypes.List(d.project, string(zone)).Pages, func(page *compute.MachineTypeList) []*compute.MachineType { return page.Items })
	})
}

// Offers lists the types of the zones that have the Fleet's instance groups, with boot disk and public address in the price.
func (d *Driver) Offers(ctx context.Context, region api.Region, needs cloud.Needs) (offers []api.Offer, err error) {
	if needs.DiskType != "" && diskEntries[needs.DiskType] == "" {
		return nil, api.Invalid("spec.template.diskType", "%q is not a boot disk that Drover can price on GCP: use one of %s",
			needs.DiskType, strings.Join(slices.Sorted(maps.Keys(diskEntries)), ", "))
	}
	zones, err := d.zonesWith(ctx, region, needs.LoadBalancers)
	if err != nil {
		return nil, err
	}
	prices, err := d.readPrices(ctx)
	if err != nil {
		return nil, err
	}
	for _, zone := range zones {
		types, err := d.machineTypes(ctx, zone)
		if err != nil {
			return nil, err
		}
		for _, t := range types {
			offers = append(offers, prices.offersOf(t, region, zone, needs)...)
		}
	}
	if _, known := prices.address(api.OnDemand); !known {
		return nil, errors.New("the price list has no public addresses")
	}
	return offers, nil
}

func (p priceList) offersOf(t *compute.MachineType, region api.Region, zone api.Zone, needs cloud.Needs) (offers []api.Offer) {
	o := api.Offer{
		Provider: api.GCP, Region: region, Zone: zone, InstanceType: api.InstanceType(t.Name),
		Family: familyOf(t.Name), Arch: archOf(t.Architecture), CPU: int(t.GuestCpus), Memory: api.MiB(t.MemoryMb), Currency: api.USD,
		Burstable: t.IsSharedCpu, BareMetal: bareMetal(t.Name), MaxVolumes: int(max(t.MaximumPersistentDisks-1, 0)),
	}
	for _, a := range t.Accelerators {
		o.GPUs, o.GPUModel, o.GPUMemory = int(a.GuestAcceleratorCount), gpus[a.GuestAcceleratorType].model, gpus[a.GuestAcceleratorType].memory
	}
	disk, usable := diskFor(t.Name, needs.DiskType)
	if needs.SingleThreaded && multithreaded(&o) {
		usable, o.CPU = usable && o.CPU%2 == 0 && !o.Burstable && !o.BareMetal, o.CPU/2
	}
	diskPrice, priced := p[sku{region, diskEntries[disk], api.OnDemand}]
	if !usable || !priced || t.Deprecated != nil && t.Deprecated.State != "ACTIVE" {
		return nil
	}
	for _, sold := range []api.CapacityType{api.OnDemand, api.Spot} {
		if price, known := p.machine(t, region, sold); known {
			address, _ := p.address(sold)
			o.CapacityType, o.HourlyCost = sold, price+address
			offers = append(offers, needs.WithDisk(o, diskPrice))
		}
	}
	return offers
}

// archOf takes what does not say to be x86, as everything older than the field is.
func archOf(theirs string) api.Arch {
	if theirs == "ARM64" {
		return api.ARM64
	}
	return api.AMD64
}

// Headroom goes by the region's quotas for instances, addresses and vCPUs.
func (d *Driver) Headroom(ctx context.Context, offer api.Offer) (room cloud.Headroom, err error) {
	region, err := d.region(ctx, offer.Region)
	if err != nil {
		return room, err
	}
	quotas := map[string]*compute.Quota{}
	for _, quota := range region.Quotas {
		quotas[quota.Metric] = quota
	}
	cpus := strings.ToUpper(familyOf(string(offer.InstanceType))) + "_CPUS"
	if spot := quotas["PREEMPTIBLE_CPUS"]; offer.CapacityType == api.Spot && spot != nil && spot.Limit > 0 {
		cpus = spot.Metric
	} else if cpus == "E2_CPUS" || cpus == "N1_CPUS" {
		cpus = "CPUS"
	}
	for _, need := range []struct {
		metric string
		each   int
	}{{"INSTANCES", 1}, {"IN_USE_ADDRESSES", 1}, {cpus, max(offer.CPU, 1)}} {
		if quota := quotas[need.metric]; quota != nil && quota.Limit >= 0 {
			if fit := max(int(quota.Limit-quota.Usage), 0) / need.each; !room.Known || fit < room.Servers {
				room = cloud.Headroom{Known: true, Servers: fit, Quota: need.metric}
			}
		}
	}
	return room, nil
}
