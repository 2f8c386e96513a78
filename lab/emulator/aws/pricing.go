package aws

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

// VCPUQuota is what each of the account's vCPU quotas allows. It is only reported.
const VCPUQuota = 4096

type object = map[string]any

type jsonRequest struct {
	ServiceCode, QuotaCode, NextToken string
	MaxResults                        int
	Filters                           []struct{ Field, Value string }
}

func (a *API) serveJSON(w http.ResponseWriter, r *http.Request, action string, problem *refusal) {
	var in jsonRequest
	var out object
	switch err := json.NewDecoder(r.Body).Decode(&in); {
	case problem != nil:
	case err != nil:
		problem = refuse("SerializationException", "%v", err)
	case action == "GetProducts":
		out = a.getProducts(in)
	case action == "GetServiceQuota":
		out = object{"Quota": object{"QuotaCode": in.QuotaCode, "QuotaName": "Running instances, " + in.QuotaCode, "Value": VCPUQuota}}
	default:
		problem = refuse("UnknownOperationException", "%s", action)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	if problem != nil {
		w.WriteHeader(problem.status)
		out = object{"__type": problem.code, "message": problem.message}
	}
	_ = json.NewEncoder(w).Encode(out) // the caller has hung up
}

type product struct {
	attributes map[string]string
	price      api.Money
}

// products includes some that a careless filter would take for the right ones.
func (a *API) products(region api.Region) []product {
	storage := func(family, field, value string, price api.Money) product {
		return product{map[string]string{"servicecode": "AmazonEC2", "productFamily": family, field: value}, price}
	}
	products := []product{
		storage("Storage", "volumeApiName", "gp3", a.Disk), storage("Storage", "volumeApiName", "gp2", a.Disk.Times(1.25)),
		storage("Storage", "volumeApiName", "standard", a.Disk.Times(0.625)), storage("System Operation", "volumeApiName", "gp3", api.Unit),
		storage("Storage Snapshot", "usagetype", "LAB-EBS:SnapshotUsage", api.MoneyFromFloat(0.05)),
		storage("Storage Snapshot", "usagetype", "LAB-EBS:SnapshotUsage.outposts", api.Unit),
		{map[string]string{"servicecode": "AmazonVPC", "usagetype": "LAB-PublicIPv4:InUseAddress"}, a.Address},
		{map[string]string{"servicecode": "AmazonVPC", "usagetype": "LAB-VpcEndpoint-Hours"}, api.Unit},
	}
	onDemand := slices.DeleteFunc(a.In(region), func(o api.Offer) bool { return o.CapacityType != api.OnDemand })
	for _, o := range emulator.Distinct(onDemand, func(o api.Offer) api.InstanceType { return o.InstanceType }) {
		for times, system := range []string{"Linux", "Windows"} {
			products = append(products, product{map[string]string{
				"servicecode": "AmazonEC2", "productFamily": "Compute Instance", "instanceType": string(o.InstanceType), "operatingSystem": system,
				"tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand",
			}, a.Bare(o) * api.Money(times+1)})
		}
	}
	return products
}

func (a *API) getProducts(in jsonRequest) object {
	var products []product
	for _, region := range a.Regions() {
		for _, p := range a.products(region) {
			p.attributes["regionCode"] = string(region)
			if p.attributes["servicecode"] == in.ServiceCode &&
				!slices.ContainsFunc(in.Filters, func(f struct{ Field, Value string }) bool { return p.attributes[f.Field] != f.Value }) {
				products = append(products, p)
			}
		}
	}
	products, next := emulator.Page(products, in.NextToken, fmt.Sprint(in.MaxResults), 100)
	documents := []string{}
	for _, p := range products {
		document, _ := json.Marshal(object{ // plain data
			"product": object{"productFamily": p.attributes["productFamily"], "attributes": p.attributes},
			"terms":   object{"OnDemand": object{"SKU.TERM": object{"priceDimensions": object{"SKU.TERM.RATE": object{"pricePerUnit": object{"USD": p.price.String()}}}}}},
		})
		documents = append(documents, string(document))
	}
	out := object{"FormatVersion": "aws_v1", "PriceList": documents}
	if next != "" {
		out["NextToken"] = next
	}
	return out
}
