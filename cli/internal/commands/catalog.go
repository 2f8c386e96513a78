package commands

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/catalog"
)

func catalogCommand() *cobra.Command {
	var fleet string
	var files []string
	showing := func(use, short string, write func(*call, []api.Offer) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			c := &call{cmd: cmd}
			offers, err := offersOf(c, api.FleetName(fleet), files)
			if err != nil {
				return err
			}
			slices.SortStableFunc(offers, func(a, b api.Offer) int {
				return cmp.Or(cmp.Compare(a.Currency, b.Currency), cmp.Compare(a.CapacityType, b.CapacityType), cmp.Compare(a.HourlyCost, b.HourlyCost))
			})
			return write(c, offers)
		}}
	}
	list := func(c *call, offers []api.Offer) error { return c.result(offers, catalogPage) }
	cmd := showing("catalog", "List what the Fleets may buy, cheapest first", list)
	cmd.AddCommand(showing("list", cmd.Short, list),
		showing("export", "Write the offers as CSV, for a spreadsheet or for `drover plan --catalog`", func(c *call, offers []api.Offer) error {
			if c.wantsJSON() {
				return list(c, offers)
			}
			return catalog.Write(c.cmd.OutOrStdout(), offers)
		}))
	cmd.PersistentFlags().StringVar(&fleet, "fleet", "", "only what this Fleet may buy")
	cmd.PersistentFlags().StringArrayVar(&files, "catalog", nil, "a price list in CSV, to read in place of asking the coordinator")
	return cmd
}

func offersOf(c *call, fleet api.FleetName, files []string) ([]api.Offer, error) {
	if files != nil && fleet != "" {
		return nil, errors.New("a price list has no Fleets: leave out --fleet or --catalog")
	}
	if files != nil {
		return readCatalogs(c, files)
	}
	connected, err := connect(c.cmd, nil)
	if err != nil {
		return nil, err
	}
	return connected.Offers(c.cmd.Context(), fleet)
}

func readCatalogs(c *call, paths []string) (offers []api.Offer, err error) {
	read := func(path string) ([]api.Offer, error) {
		if path == "-" {
			return catalog.Read("standard input", c.cmd.InOrStdin())
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return catalog.Read(path, file)
	}
	for _, path := range paths {
		found, err := read(path)
		if err != nil {
			return nil, err
		}
		offers = append(offers, found...)
	}
	return offers, nil
}

func catalogPage(p *show.Page, offers []api.Offer) {
	if len(offers) == 0 {
		p.Line("No offers yet: apply a Fleet, and its cloud's prices appear here.")
		return
	}
	inStock := map[api.OfferKey]bool{}
	for _, o := range offers {
		o.CapacityType = ""
		inStock[o.OfferKey] = inStock[o.OfferKey] || !o.SoldOut
	}
	p.Row("PROVIDER", "TYPE", "SIZE", "ON-DEMAND", "SPOT", "ZONES", "SOLD OUT IN")
	for _, e := range catalog.Entries(offers) {
		price := func(cost api.Money) string {
			if cost == 0 {
				return ""
			}
			return show.Hourly(cost, e.Currency)
		}
		soldOut := slices.DeleteFunc(slices.Clone(e.Zones), func(zone api.Zone) bool {
			return inStock[api.OfferKey{Provider: e.Provider, Region: e.Region, Zone: zone, InstanceType: e.InstanceType}]
		})
		p.Row(string(e.Provider), string(e.InstanceType), sizeOf(e.Arch, e.CPU, e.Memory, e.GPUs), price(e.OnDemand), price(e.Spot), show.Join(e.Zones), show.Join(soldOut))
	}
}
