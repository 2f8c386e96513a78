package catalog_test

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/catalog"
)

const (
	header = "provider,region,instance_type,arch,vcpu,memory_mib,gpu_count,gpu_model,ondemand_hourly,spot_hourly,currency,zones\n"
	row    = "aws,east,t3.large,amd64,2,8192,0,,0.0832,0.03,USD,east-a east-b\n"
)

func read(t *testing.T, text string) []api.Offer {
	t.Helper()
	offers, err := catalog.Read("prices.csv", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return offers
}

func TestARowIsAnOfferForEachZoneAndCapacityType(t *testing.T) {
	offers := read(t, header+row+"hetzner,hel1,cx23,amd64,2,4096,0,,0.0088,,EUR,\n")
	want := api.Offer{
		Provider: api.AWS, Region: "east", Zone: "east-b", InstanceType: "t3.large", CapacityType: api.Spot,
		Family: "t3", Arch: api.AMD64, CPU: 2, Memory: 8192, Burstable: true, HourlyCost: api.MoneyFromFloat(0.03), Currency: api.USD,
	}
	if len(offers) != 5 || offers[3] != want || offers[4].Zone != "hel1" || offers[4].Family != "cx" {
		t.Errorf("%+v", offers)
	}
}

func TestAListIsReadAsSpreadsheetsSaveIt(t *testing.T) {
	want := read(t, header+row)
	for name, text := range map[string]string{
		"a mark, CRLF and empty rows": "\ufeff" + strings.ReplaceAll(header+",,,\n\n"+row, "\n", "\r\n"),
		"a title":                     "Prices, July\n\n" + header + row,
		"tabs":                        strings.ReplaceAll(header+row, ",", "\t"),
		"semicolons and commas":       strings.ReplaceAll(header, ",", ";") + "aws;east;t3.large;amd64;2;8.192;0;;0,0832;0,03;USD;east-a east-b\n",
		"formatted":                   strings.ToUpper(header) + "AWS, east, t3.large, x86_64, 2.0, \"8,192\", , , $0.0832, 3E-02, usd, east-a east-b\n",
		"two files joined":            header + row + header + row,
	} {
		t.Run(name, func(t *testing.T) {
			if got := read(t, text); !slices.Equal(got, want) {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestABadRowIsNamedByFileAndLine(t *testing.T) {
	for want, change := range map[string][2]string{
		`vcpu "two"`:                          {",2,", ",two,"},
		`memory_mib "8.5"`:                    {"8192", "8.5"},
		`ondemand_hourly "-1"`:                {"0.0832", "-1"},
		`ondemand_hourly "NaN"`:               {"0.0832", "NaN"},
		`ondemand_hourly "1,234"`:             {"0.0832", `"1,234"`},
		`arch "sparc"`:                        {"amd64", "sparc"},
		`instance_type "=1+1"`:                {"t3.large", "=1+1"},
		"the row has 13 cells":                {"0.0832", "0,0832"},
		`currency ""`:                         {",USD,east-a east-b", ""},
		"t3.large in east-a is on line 2 too": {"0.0832", "0.09"},
	} {
		_, err := catalog.Read("prices.csv", strings.NewReader(header+row+"\n"+strings.Replace(row, change[0], change[1], 1)))
		if err == nil || !strings.HasPrefix(err.Error(), "prices.csv:4: "+want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestAnExportReadsBackAndHoldsNoFormula(t *testing.T) {
	for text, mark := range map[string]string{
		`=HYPERLINK("x")`: "'", "+1": "'", "-1": "'", "@SUM(A1)": "'", "\t=1": "'", "\r=1": "'", "\n=1": "'", " =1": "'", "＝1": "'", "'x": "'",
		"a\n=1": "", "a\r=1": "", `a",=1`: "", "Größe 機械": "",
	} {
		offers := read(t, header+row)
		for i := range offers {
			offers[i].GPUModel = text
		}
		var out strings.Builder
		if err := catalog.Write(&out, offers); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		if err != nil || len(rows) != 2 || !slices.Contains(rows[1], mark+text) || !slices.Equal(read(t, out.String()), offers) {
			t.Errorf("%q became %q: %v", text, &out, err)
		}
	}
}
