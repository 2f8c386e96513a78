package gcp

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

// CPUQuota is what a region reports for each family's vCPUs.
const CPUQuota = 4096

// spotShare is what spot costs of the default prices.
const spotShare = 0.4

// Rate is a family's price for a core and for a GiB, with the words by which its entries begin.
type Rate struct {
	Entry     string
	Core, RAM float64
}

// DefaultExtras and DefaultRates go with DefaultOffers.
var (
	DefaultExtras = emulator.Extras{Address: api.MoneyFromFloat(0.005), Disk: api.MoneyFromFloat(0.1)}
	DefaultRates  = map[string]Rate{
		"e2": {"E2 Instance", 0.022, 0.003}, "n2d": {"N2D AMD Instance", 0.028, 0.004}, "n4": {"N4 Instance", 0.031, 0.0035},
		"c4a": {"C4A Arm Instance", 0.025, 0.003}, "g2": {"G2 Instance", 0.025, 0.003}, "c3": {"C3 Instance", 0.035, 0.004},
	}
)

// l4Price is that of one GPU, in the default prices.
const l4Price = 0.56

func familyOf(o api.Offer) string {
	family, _, _ := strings.Cut(string(o.InstanceType), "-")
	return family
}

// DefaultOffers is a small made-up price list in the style of GCP, disk and address included.
func DefaultOffers() []api.Offer {
	machine := func(name api.InstanceType, arch api.Arch, cpu int, memory api.MiB) api.Offer {
		o := api.Offer{Provider: api.GCP, InstanceType: name, Arch: arch, CPU: cpu, Memory: memory}
		rate := DefaultRates[familyOf(o)]
		o.HourlyCost = api.MoneyFromFloat(rate.Core*float64(cpu) + rate.RAM*float64(memory)/1024)
		return o
	}
	shared, gpu, metal := machine("e2-medium", api.AMD64, 1, 4096), machine("g2-standard-4", api.AMD64, 4, 16384), machine("c3-highcpu-192-metal", api.AMD64, 192, 524288)
	// It shows two vCPUs, and pays for one.
	shared.Burstable, shared.CPU, metal.BareMetal = true, 2, true
	gpu.GPUs, gpu.GPUModel, gpu.GPUMemory, gpu.HourlyCost = 1, "l4", 24576, gpu.HourlyCost+api.MoneyFromFloat(l4Price)
	return DefaultExtras.Sell([]api.Offer{
		machine("e2-standard-2", api.AMD64, 2, 8192), machine("e2-standard-4", api.AMD64, 4, 16384), machine("n2d-highcpu-8", api.AMD64, 8, 8192),
		machine("n4-standard-2", api.AMD64, 2, 8192), machine("n4-standard-16", api.AMD64, 16, 65536),
		machine("c4a-standard-2", api.ARM64, 2, 8192), machine("c4a-standard-4", api.ARM64, 4, 16384), shared, gpu, metal,
	}, "us-central1", [2]api.Zone{"us-central1-a", "us-central1-b"}, spotShare)
}

var architectures = map[api.Arch]string{api.AMD64: "X86_64", api.ARM64: "ARM64"}

// accelerators are the names that differ from "nvidia-" and the model.
var accelerators = map[string]string{"a100": "nvidia-tesla-a100", "h100-80gb-mega": "nvidia-h100-mega-80gb", "rtx6000": "nvidia-rtx-pro-6000"}

func (a *API) regionOf(name api.Region) object {
	var zones []string
	for _, zone := range a.Zones(name) {
		zones = append(zones, linkRoot+"/zones/"+string(zone))
	}
	servers, cpus := a.Servers(), 0
	for _, s := range servers {
		cpus += s.Spec.Offer.CPU
	}
	return object{"name": name, "status": "UP", "zones": zones, "quotas": []object{
		{"metric": "CPUS", "limit": CPUQuota, "usage": cpus}, {"metric": "PREEMPTIBLE_CPUS", "limit": 0, "usage": 0},
		{"metric": "INSTANCES", "limit": cmp.Or(a.Faults().Quota, CPUQuota), "usage": len(servers)},
	}}
}

func (a *API) listRegions(r *http.Request) (object, *refusal) {
	var items []object
	for _, name := range a.Regions() {
		items = append(items, a.regionOf(name))
	}
	return page(r, items)
}

func (a *API) getRegion(r *http.Request) (object, *refusal) {
	if name := api.Region(r.PathValue("region")); slices.Contains(a.Regions(), name) {
		return a.regionOf(name), nil
	}
	return nil, notFound(r.URL.Path)
}

func (a *API) listMachineTypes(r *http.Request) (object, *refusal) {
	var items []object
	inZone := slices.DeleteFunc(slices.Clone(a.Offers), func(o api.Offer) bool { return string(o.Zone) != r.PathValue("zone") })
	for _, o := range emulator.Distinct(inZone, func(o api.Offer) api.InstanceType { return o.InstanceType }) {
		t := object{
			"name": o.InstanceType, "zone": o.Zone, "guestCpus": o.CPU, "memoryMb": o.Memory, "architecture": architectures[o.Arch],
			"isSharedCpu": o.Burstable, "maximumPersistentDisks": 128,
		}
		if o.GPUs > 0 {
			t["accelerators"] = []object{{"guestAcceleratorType": cmp.Or(accelerators[o.GPUModel], "nvidia-"+o.GPUModel), "guestAcceleratorCount": o.GPUs}}
		}
		items = append(items, t)
	}
	return page(r, items)
}

// getImage has Ubuntu's families, and one image of the project's own.
func getImage(r *http.Request) (object, *refusal) {
	name := r.PathValue("project") + "/" + r.PathValue("name")
	arch, isUbuntu := strings.CutPrefix(name, "ubuntu-os-cloud/family/ubuntu-2404-lts-")
	switch {
	case isUbuntu && architectures[api.Arch(arch)] != "":
		return imageOf("https://www.googleapis.com/compute/v1/projects/ubuntu-os-cloud", "ubuntu-2404-noble-"+arch, api.Arch(arch)), nil
	case name == Project+"/"+emulator.Given:
		return imageOf(linkRoot, emulator.Given, api.AMD64), nil
	}
	return nil, notFound(r.URL.Path)
}

func imageOf(project, name string, arch api.Arch) object {
	return object{"name": name, "selfLink": project + "/global/images/" + name, "architecture": architectures[arch], "diskSizeGb": fmt.Sprint(10), "status": "READY"}
}
