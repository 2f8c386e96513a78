package gcp

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

var usageTypes = map[api.CapacityType]string{api.OnDemand: "OnDemand", api.Spot: "Preemptible"}

// entry has a free first tier, as some real ones do.
func entry(region api.Region, usage, description string, price api.Money) object {
	rates := []object{
		{"startUsageAmount": 0, "unitPrice": object{"currencyCode": api.USD, "units": "0", "nanos": 0}},
		{"startUsageAmount": 1, "unitPrice": object{"currencyCode": api.USD, "units": fmt.Sprint(int64(price / api.Unit)), "nanos": int64(price % api.Unit)}},
	}
	return object{
		"description": description, "serviceRegions": []api.Region{region}, "category": object{"usageType": usage},
		"pricingInfo": []object{{"pricingExpression": object{"tieredRates": rates}}},
	}
}

func machineEntries(region api.Region, sold api.CapacityType, name string, core, ram api.Money) []object {
	if sold == api.Spot {
		name = "Spot Preemptible " + name
	}
	return []object{entry(region, usageTypes[sold], name+" Core running in the lab", core), entry(region, usageTypes[sold], name+" Ram running in the lab", ram)}
}

func gpuEntries(region api.Region, name string, price api.Money) []object {
	return []object{
		entry(region, "OnDemand", name+" running in the lab", price),
		entry(region, "Preemptible", name+" attached to Spot Preemptible VMs running in the lab", price.Times(spotShare)),
		entry(region, "OnDemand", name+" attached to DWS Defined Duration VMs running in the lab", price+api.Unit),
	}
}

// byFamily includes entries that a careless match would take for the right ones.
func (a *API) byFamily(region api.Region) []object {
	entries := gpuEntries(region, "Nvidia L4 GPU", api.MoneyFromFloat(l4Price))
	for _, family := range slices.Sorted(maps.Keys(a.Rates)) {
		rate := a.Rates[family]
		core, ram := api.MoneyFromFloat(rate.Core), api.MoneyFromFloat(rate.RAM)
		entries = slices.Concat(entries, machineEntries(region, api.OnDemand, rate.Entry, core, ram),
			machineEntries(region, api.Spot, rate.Entry, core.Times(spotShare), ram.Times(spotShare)),
			machineEntries(region, api.OnDemand, strings.Replace(rate.Entry, " Instance", " Custom Instance", 1), api.Unit, api.Unit),
			[]object{entry(region, "Commit1Yr", rate.Entry+" Core running in the lab", api.Unit)})
	}
	return entries
}

// byType puts each type's whole price on its cores, as a price list does not say how it is made up.
func (a *API) byType(region api.Region) (entries []object) {
	for _, name := range []string{"Nvidia L4 GPU", "Nvidia Tesla A100 GPU", "Nvidia Tesla A100 80GB GPU", "Nvidia H100 80GB GPU", "Nvidia H100 80GB Mega GPU", "RTX 6000 96GB"} {
		entries = append(entries, gpuEntries(region, name, 0)...)
	}
	for _, o := range emulator.Distinct(a.In(region), func(o api.Offer) api.OfferKey {
		return api.OfferKey{InstanceType: o.InstanceType, CapacityType: o.CapacityType}
	}) {
		var name strings.Builder
		for part := range strings.FieldsFuncSeq(string(o.InstanceType), func(r rune) bool { return r == '-' }) {
			name.WriteString(strings.ToUpper(part[:1]) + part[1:])
		}
		entries = append(entries, machineEntries(region, o.CapacityType, name.String()+" Instance", a.Bare(o).Times(1/float64(o.CPU)), 0)...)
	}
	return entries
}

func (a *API) listSKUs(r *http.Request) (object, *refusal) {
	entries := []object{
		entry("global", "OnDemand", "External IP Charge on a Standard VM", a.Address),
		entry("global", "OnDemand", "External IP Charge on a Spot Preemptible VM", a.Address),
	}
	for _, region := range a.Regions() {
		for name, price := range map[string]api.Money{
			"Balanced PD Capacity": a.Disk, "Hyperdisk Balanced Capacity": a.Disk, "SSD backed PD Capacity": a.Disk * 2, "Storage PD Capacity": a.Disk / 2,
			"Regional Balanced PD Capacity": api.Unit, "Storage PD Snapshot": api.MoneyFromFloat(0.05),
		} {
			entries = append(entries, entry(region, "OnDemand", name+" in the lab", price))
		}
		if a.Rates != nil {
			entries = append(entries, a.byFamily(region)...)
		} else {
			entries = append(entries, a.byType(region)...)
		}
	}
	slices.SortStableFunc(entries, func(x, y object) int { return strings.Compare(x["description"].(string), y["description"].(string)) })
	entries, next := emulator.Page(entries, r.URL.Query().Get("pageToken"), r.URL.Query().Get("pageSize"), 5000)
	return object{"skus": entries, "nextPageToken": next}, nil
}
