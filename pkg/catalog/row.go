package catalog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"drover.dev/drover/pkg/api"
)

// hetznerVolumes is how many volumes any Hetzner server attaches.
const hetznerVolumes = 16

// row reads the cells of one line, and keeps the first thing wrong with them.
type row struct {
	header    []column
	cells     []string
	separator rune
	err       error
}

func (r *row) offers() (offers []api.Offer, err error) {
	if len(r.cells) > len(r.header) && strings.TrimSpace(strings.Join(r.cells[len(r.header):], "")) != "" {
		return nil, fmt.Errorf("the row has %d cells and the header %d: put a cell that holds %q in quotes", len(r.cells), len(r.header), r.separator)
	}
	o := api.Offer{
		Provider: api.Provider(strings.ToLower(r.name(colProvider))), Region: api.Region(r.name(colRegion)), InstanceType: api.InstanceType(r.name(colType)),
		Arch: r.arch(), CPU: r.whole(colCPU, 1), Memory: api.MiB(r.whole(colMemory, 1)), GPUs: r.whole(colGPUs, 0), GPUModel: r.text(colGPUModel),
		DiskGiB: r.whole(colDisk, 0), MaxVolumes: r.whole(colVolumes, 0), Currency: api.Currency(strings.ToUpper(r.text(colCurrency))),
	}
	if !currencyCode.MatchString(string(o.Currency)) {
		r.refuse(colCurrency, "is not a currency: use a code such as USD or EUR")
	}
	inferFromName(&o)
	zones := strings.FieldsFunc(cmp.Or(r.text(colZones), string(o.Region)), func(c rune) bool { return c <= ' ' || c == ',' || c == '\u00a0' })
	for _, sold := range []struct {
		as api.CapacityType
		in column
	}{{api.OnDemand, colOnDemand}, {api.Spot, colSpot}} {
		if r.blank(sold.in) {
			continue
		}
		o.CapacityType, o.HourlyCost = sold.as, r.price(sold.in, o.Currency)
		for _, zone := range zones {
			o.Zone = api.Zone(zone)
			offers = append(offers, o)
		}
	}
	if offers == nil {
		r.refuse(colOnDemand, "is no price, and there is no spot price either: write one such as 0.17, or delete the row")
	}
	if r.err != nil {
		return nil, r.err
	}
	return offers, nil
}

var (
	currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)
	labelValue   = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`)
	awsBurstable = regexp.MustCompile(`^t[0-9]`)
	// grouped is a whole number with its thousands set apart.
	grouped = regexp.MustCompile(`^[1-9][0-9]{0,2}([,.' \x{a0}\x{202f}][0-9]{3})+$`)
	// noFraction is a whole number with decimal places.
	noFraction = regexp.MustCompile(`^(.*[0-9])[.,]00?$`)
	decimal    = regexp.MustCompile(`^([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?$`)
)

// inferFromName fills in what the clouds say by a type's name.
func inferFromName(o *api.Offer) {
	name := string(o.InstanceType)
	o.Family, _, _ = strings.Cut(name, ".")
	o.BareMetal = strings.Contains(name, "metal")
	switch o.Provider {
	case api.AWS:
		o.Burstable = awsBurstable.MatchString(name)
	case api.GCP:
		o.Family, _, _ = strings.Cut(name, "-")
		o.Burstable = slices.Contains([]string{"e2-micro", "e2-small", "e2-medium", "f1-micro", "g1-small"}, name)
	case api.Hetzner:
		o.Family, o.MaxVolumes = strings.TrimRight(o.Family, "0123456789"), cmp.Or(o.MaxVolumes, hetznerVolumes)
	}
}

func (r *row) refuse(c column, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s %.60q %s", c, r.text(c), fmt.Sprintf(format, args...))
	}
}

func (r *row) text(c column) string {
	i := slices.Index(r.header, c)
	if i < 0 || i >= len(r.cells) {
		return ""
	}
	return strings.TrimPrefix(strings.TrimSpace(r.cells[i]), textMark)
}

func (r *row) blank(c column) bool {
	return slices.Contains([]string{"", "-", "n/a", "na", "#n/a", "null", "none"}, strings.ToLower(r.text(c)))
}

func (r *row) name(c column) string {
	if !labelValue.MatchString(r.text(c)) {
		r.refuse(c, "is not a name: use 1 to 63 letters, digits, '-', '_' and '.'")
	}
	return r.text(c)
}

func (r *row) arch() api.Arch {
	switch strings.ToLower(r.text(colArch)) {
	case "amd64", "x86_64":
		return api.AMD64
	case "arm64", "aarch64":
		return api.ARM64
	}
	r.refuse(colArch, "is not an architecture: use amd64 or arm64")
	return ""
}

func (r *row) whole(c column, least int) int {
	if r.blank(c) && least == 0 {
		return 0
	}
	text := noFraction.ReplaceAllString(r.text(c), "$1")
	// Only memory runs to thousands. "2.000" could be two as well, so it is refused.
	if c == colMemory && grouped.MatchString(text) && !strings.HasSuffix(text, ".000") {
		text = strings.Join(strings.FieldsFunc(text, func(c rune) bool { return c < '0' || c > '9' }), "")
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int(n) < least {
		r.refuse(c, "is not a whole number of %d or more: write digits only", least)
	}
	return int(n)
}

var symbols = map[api.Currency]string{api.USD: "$", api.EUR: "€"}

func (r *row) price(c column, currency api.Currency) api.Money {
	text := strings.TrimSpace(strings.Trim(strings.ReplaceAll(r.text(c), string(currency), ""), symbols[currency]))
	// A spreadsheet that separates cells by semicolons writes decimal commas.
	if r.separator != ';' && strings.Contains(text, ",") && grouped.MatchString(text) {
		r.refuse(c, "could have a decimal comma or a thousands separator: write it with a point, such as 1.234")
	}
	price, err := api.ParseMoney(strings.Replace(text, ",", ".", 1))
	if err != nil || !decimal.MatchString(text) || price <= 0 {
		r.refuse(c, "is not a price above 0: write a number such as 0.17, or leave the cell empty if the type is not sold so")
	}
	return price
}
