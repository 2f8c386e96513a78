// Package catalog reads price lists in CSV.
package catalog

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"drover.dev/drover/pkg/api"
)

// Read returns one offer for each zone and capacity type of each row. name is for error messages.
func Read(name string, from io.Reader) ([]api.Offer, error) {
	rows, err := csv.NewReader(from).ReadAll()
	if err != nil || len(rows) == 0 {
		return nil, fmt.Errorf("%s is not a price list: %w", name, errors.Join(err, io.ErrUnexpectedEOF))
	}
	var offers []api.Offer
	for i, row := range rows[1:] {
		cells := map[string]string{}
		for column, title := range rows[0] {
			cells[title] = row[column]
		}
		found, err := offersOf(cells)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, i+2, err)
		}
		offers = append(offers, found...)
	}
	return offers, nil
}

func offersOf(cells map[string]string) (offers []api.Offer, err error) {
	number := func(column string) int {
		n, bad := strconv.Atoi(cells[column])
		if bad != nil {
			err = fmt.Errorf("%s %q is not a whole number", column, cells[column])
		}
		return n
	}
	family, _, _ := strings.Cut(cells["instance_type"], ".")
	offer := api.Offer{
		OfferKey: api.OfferKey{Provider: api.Provider(cells["provider"]), Region: api.Region(cells["region"]), InstanceType: api.InstanceType(cells["instance_type"])},
		Family:   family, Arch: api.Arch(cells["arch"]), CPU: number("vcpu"), Memory: api.MiB(number("memory_mib")),
		GPUs: number("gpu_count"), GPUModel: cells["gpu_model"], Currency: api.Currency(cells["currency"]),
	}
	zones := strings.Fields(cells["zones"])
	if len(zones) == 0 {
		zones = []string{cells["region"]}
	}
	for _, sold := range []struct {
		as    api.CapacityType
		price string
	}{{api.OnDemand, cells["ondemand_hourly"]}, {api.Spot, cells["spot_hourly"]}} {
		if sold.price == "" || err != nil {
			continue
		}
		offer.CapacityType = sold.as
		offer.HourlyCost, err = api.ParseMoney(sold.price)
		for _, zone := range zones {
			offer.Zone = api.Zone(zone)
			offers = append(offers, offer)
		}
	}
	return offers, err
}
