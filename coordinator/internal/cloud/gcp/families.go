package gcp

import (
	"slices"
	"strings"

	"drover.dev/drover/pkg/api"
)

// This file holds what the API does not tell about machine types.

var gpus = map[string]struct {
	model, sku string
	memory     api.MiB
}{
	"nvidia-l4":             {"l4", "Nvidia L4 GPU", 24 << 10},
	"nvidia-tesla-a100":     {"a100", "Nvidia Tesla A100 GPU", 40 << 10},
	"nvidia-a100-80gb":      {"a100-80gb", "Nvidia Tesla A100 80GB GPU", 80 << 10},
	"nvidia-h100-80gb":      {"h100-80gb", "Nvidia H100 80GB GPU", 80 << 10},
	"nvidia-h100-mega-80gb": {"h100-80gb-mega", "Nvidia H100 80GB Mega GPU", 80 << 10},
	"nvidia-rtx-pro-6000":   {"rtx6000", "RTX 6000 96GB", 96 << 10},
}

const (
	balanced  = "pd-balanced"
	hyperdisk = "hyperdisk-balanced"
)

// diskEntries names each boot disk's entry in the price list.
var diskEntries = map[string]string{
	balanced: "Balanced PD Capacity", "pd-ssd": "SSD backed PD Capacity", "pd-standard": "Storage PD Capacity", hyperdisk: "Hyperdisk Balanced Capacity",
}

func familyOf(name string) string {
	family, _, _ := strings.Cut(name, "-")
	return family
}

func bareMetal(name string) bool { return strings.HasSuffix(name, "-metal") }

// diskFor returns the boot disk of a type, which is the wanted one if there is one, and whether the type can boot it.
func diskFor(name, wanted string) (disk string, boots bool) {
	var disks []string
	switch generation := strings.Trim(familyOf(name), "abcdefghijklmnopqrstuvwxyz"); {
	case bareMetal(name) || generation >= "4":
		disks = []string{hyperdisk}
	case generation == "3":
		disks = []string{balanced, "pd-ssd", hyperdisk}
	case familyOf(name) == "g2":
		disks = []string{balanced, "pd-ssd"}
	default:
		disks = []string{balanced, "pd-ssd", "pd-standard"}
	}
	if wanted == "" {
		return disks[0], true
	}
	return wanted, slices.Contains(disks, wanted)
}

// multithreaded reports whether two of a type's vCPUs share each core.
func multithreaded(o *api.Offer) bool {
	return o.Arch == api.AMD64 && !slices.Contains([]string{"t2d", "h3", "h4d"}, familyOf(string(o.InstanceType)))
}
