package aws

import (
	"slices"
	"strings"
	"time"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

// DefaultExtras go with DefaultOffers.
var DefaultExtras = emulator.Extras{Address: api.MoneyFromFloat(0.005), Disk: api.MoneyFromFloat(0.08)}

// DefaultOffers is a small made-up price list in the style of AWS, disk and address included.
func DefaultOffers() []api.Offer {
	machine := func(name api.InstanceType, arch api.Arch, cpu int, memory api.MiB, price float64) api.Offer {
		return api.Offer{Provider: api.AWS, InstanceType: name, Arch: arch, CPU: cpu, Memory: memory, HourlyCost: api.MoneyFromFloat(price)}
	}
	burstable, gpu, metal := machine("t3.medium", api.AMD64, 2, 4096, 0.04), machine("g5.xlarge", api.AMD64, 4, 16384, 1), machine("m6i.metal", api.AMD64, 128, 524288, 6)
	burstable.Burstable, metal.BareMetal = true, true
	gpu.GPUs, gpu.GPUModel, gpu.GPUMemory = 1, "a10g", 24576
	return DefaultExtras.Sell([]api.Offer{
		machine("c6i.large", api.AMD64, 2, 4096, 0.085), machine("m6i.large", api.AMD64, 2, 8192, 0.095), machine("c6i.xlarge", api.AMD64, 4, 8192, 0.17),
		machine("m6i.2xlarge", api.AMD64, 8, 32768, 0.38), machine("c6i.4xlarge", api.AMD64, 16, 32768, 0.68),
		machine("c7g.large", api.ARM64, 2, 4096, 0.07), machine("m7g.xlarge", api.ARM64, 4, 16384, 0.16), burstable, gpu, metal,
	}, "us-east-1", [2]api.Zone{"us-east-1a", "us-east-1b"}, 0.4)
}

var architectures = map[api.Arch]string{api.AMD64: "x86_64", api.ARM64: "arm64"}

func (a *API) describeRegions(r *request) (xml, *refusal) {
	var rows []row
	for _, region := range a.Regions() {
		rows = append(rows, row{body: text("regionName", region)})
	}
	return r.describe("regionInfo", rows)
}

func threadsPerCore(o api.Offer) int {
	if o.Arch == api.AMD64 && o.CPU%2 == 0 {
		return 2
	}
	return 1
}

func (a *API) types(region api.Region) []api.Offer {
	return emulator.Distinct(a.In(region), func(o api.Offer) api.InstanceType { return o.InstanceType })
}

func (a *API) describeTypes(r *request) (xml, *refusal) {
	var rows []row
	wanted := r.list("InstanceType")
	for _, o := range a.types(r.region) {
		if len(wanted) > 0 && !slices.Contains(wanted, string(o.InstanceType)) {
			continue
		}
		cpus := text("defaultVCpus", o.CPU) + text("defaultCores", o.CPU/threadsPerCore(o)) + text("defaultThreadsPerCore", threadsPerCore(o))
		if !o.BareMetal {
			cpus += element("validThreadsPerCore", text("item", 1), text("item", threadsPerCore(o)))
		}
		body := text("instanceType", o.InstanceType) + element("vCpuInfo", cpus) + element("memoryInfo", text("sizeInMiB", o.Memory)) +
			element("processorInfo", element("supportedArchitectures", text("item", architectures[o.Arch]))) +
			element("supportedUsageClasses", text("item", api.OnDemand), text("item", api.Spot)) +
			element("ebsInfo", text("maximumEbsAttachments", 27), text("attachmentLimitType", "shared")) +
			text("burstablePerformanceSupported", o.Burstable) + text("bareMetal", o.BareMetal)
		if o.GPUs > 0 {
			body += element("gpuInfo", element("gpus", item(text("name", strings.ToUpper(o.GPUModel)), text("manufacturer", "NVIDIA"),
				text("count", o.GPUs), element("memoryInfo", text("sizeInMiB", o.GPUMemory)))))
		}
		rows = append(rows, row{body: body})
	}
	return r.describe("instanceTypeSet", rows)
}

func (a *API) describeOfferings(r *request) (xml, *refusal) {
	var rows []row
	for _, o := range emulator.Distinct(a.In(r.region), func(o api.Offer) api.OfferKey { return api.OfferKey{Zone: o.Zone, InstanceType: o.InstanceType} }) {
		rows = append(rows, row{body: text("instanceType", o.InstanceType) + text("locationType", "availability-zone") + text("location", o.Zone)})
	}
	return r.describe("instanceTypeOfferingSet", rows)
}

// describeSpotPrices gives each price an older one too, as EC2 does around a change.
func (a *API) describeSpotPrices(r *request) (xml, *refusal) {
	var rows []row
	for _, o := range a.In(r.region) {
		if o.CapacityType != api.Spot {
			continue
		}
		for age, price := range []api.Money{a.Bare(o), a.Bare(o) * 2} {
			rows = append(rows, row{body: text("instanceType", o.InstanceType) + text("availabilityZone", o.Zone) + text("spotPrice", price) +
				text("productDescription", "Linux/UNIX") + moment("timestamp", time.Now().Add(-time.Duration(age+1)*time.Hour))})
		}
	}
	return r.describe("spotPriceHistorySet", rows)
}
