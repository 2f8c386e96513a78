package catalog

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"drover.dev/drover/pkg/api"
)

// textMark, put before a cell, keeps a spreadsheet from running it as a formula.
const textMark = "'"

// Entry is one row of a price list: a type, and the zones in which it has the same prices.
type Entry struct {
	// Offer is the first of the row's offers.
	api.Offer
	Zones []api.Zone
	// OnDemand and Spot are 0 where the type is not sold so.
	OnDemand, Spot api.Money
}

// Entries gathers offers into rows, in the order in which they first appear.
func Entries(offers []api.Offer) []Entry {
	var zones, entries []Entry
	inZone := map[api.OfferKey]int{}
	for _, o := range offers {
		key := o.OfferKey
		key.CapacityType = ""
		if _, seen := inZone[key]; !seen {
			inZone[key], zones = len(zones), append(zones, Entry{Offer: o})
		}
		if e := &zones[inZone[key]]; o.CapacityType == api.Spot {
			e.Spot = o.HourlyCost
		} else {
			e.OnDemand = o.HourlyCost
		}
	}
	type priced struct {
		api.OfferKey
		onDemand, spot api.Money
	}
	rows := map[priced]int{}
	for _, e := range zones {
		key := priced{api.OfferKey{Provider: e.Provider, Region: e.Region, InstanceType: e.InstanceType}, e.OnDemand, e.Spot}
		if _, seen := rows[key]; !seen {
			rows[key], entries = len(entries), append(entries, e)
		}
		entries[rows[key]].Zones = append(entries[rows[key]].Zones, e.Zone)
	}
	return entries
}

// Write writes offers in the form that Read takes.
func Write(to io.Writer, offers []api.Offer) error {
	records := [][]string{strings.Split(join(columns), ", ")}
	for _, e := range Entries(offers) {
		var zones []string
		for _, zone := range slices.Sorted(slices.Values(e.Zones)) {
			zones = append(zones, string(zone))
		}
		records = append(records, []string{
			asText(e.Provider), asText(e.Region), asText(e.InstanceType), asText(e.Arch), strconv.Itoa(e.CPU), strconv.FormatInt(int64(e.Memory), 10),
			strconv.Itoa(e.GPUs), asText(e.GPUModel), unlessZero(e.OnDemand.String()), unlessZero(e.Spot.String()), asText(e.Currency),
			asText(strings.Join(zones, " ")), unlessZero(strconv.Itoa(e.DiskGiB)), unlessZero(strconv.Itoa(e.MaxVolumes)),
		})
	}
	return csv.NewWriter(to).WriteAll(records)
}

func asText[T ~string](cell T) string {
	// East Asian spreadsheets also take the wide forms.
	if first, _ := utf8.DecodeRuneInString(string(cell)); strings.ContainsRune("=+-@＝＋－＠"+textMark, first) || unicode.IsSpace(first) {
		return textMark + string(cell)
	}
	return string(cell)
}

func unlessZero(number string) string {
	if number == "0" {
		return ""
	}
	return number
}
