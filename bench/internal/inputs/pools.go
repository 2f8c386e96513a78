// Package inputs holds the price lists and workloads of the benchmarks, and a lower bound on what they can cost.
package inputs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/catalog"
)

// The node model of every benchmark.
var (
	Scheduling = api.Scheduling{Reserved: &api.Reserved{CPU: resource.MustParse("100m"), Memory: resource.MustParse("512Mi")}}
	Zones      = []api.Zone{"zone-a", "zone-b", "zone-c"}
)

var families = map[string]string{
	"aws-all": "", "aws-modern": "^[cmr][5-9]", "aws-gpu": "^([cmr][5-9]|gr?[4-9]|p[4-9])",
	"hetzner-all": "", "hetzner-instock": "^(cpx|ccx)", "hetzner-cx": "^(cx|cax)",
}

// Pool has one on-demand offer for each type.
type Pool []api.Offer

// ReadPool takes a name such as aws-modern, aws-modern-16 or aws-all-amd64. Without data, it makes up a price list.
func ReadPool(data, name string) (Pool, error) {
	if data == "" {
		return madeUp(), nil
	}
	words := append(strings.Split(name, "-"), "", "")
	pattern, known := families[words[0]+"-"+words[1]]
	if !known {
		return nil, fmt.Errorf("there is no pool %s", name)
	}
	file, err := os.Open(filepath.Join(data, "catalog", words[0]+".csv"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	offers, err := catalog.Read(file.Name(), file)
	names := regexp.MustCompile(pattern)
	mostCPU, capErr := strconv.Atoi(words[2])
	return slices.DeleteFunc(offers, func(o api.Offer) bool {
		return o.CapacityType != api.OnDemand || !names.MatchString(string(o.InstanceType)) ||
			words[2] == "amd64" && o.Arch != api.AMD64 || capErr == nil && o.CPU > mostCPU
	}), err
}

// madeUp is shaped like a large cloud's list: three memory ratios, in many sizes, of lines at different prices.
func madeUp() (p Pool) {
	for line := range 20 {
		for _, gibPerCPU := range []int{2, 4, 8} {
			for _, cpu := range []int{1, 2, 4, 8, 16, 32, 48, 64, 96, 192}[passIf(line%4 > 0) : 8+line%3] {
				p = append(p, api.Offer{
					Provider: api.AWS, Region: "us-east-1", Zone: "us-east-1a", InstanceType: api.InstanceType(fmt.Sprintf("l%d-%d.%d", line, gibPerCPU, cpu)), CapacityType: api.OnDemand,
					Arch: []api.Arch{api.ARM64, api.AMD64}[passIf(line%4 > 0)], CPU: cpu, Memory: api.MiB(cpu * gibPerCPU * 1024), Currency: api.USD,
					HourlyCost: api.MoneyFromFloat(float64(cpu) * (0.03 + 0.002*float64(gibPerCPU) + 0.00007*float64(gibPerCPU*gibPerCPU)) * (1 + 0.03*float64(line))),
				})
			}
		}
	}
	return p
}

func passIf(ok bool) int {
	if ok {
		return 1
	}
	return 0
}

// InEveryZone repeats each offer in the three zones.
func (p Pool) InEveryZone() (offers []api.Offer) {
	for _, o := range p {
		for _, o.Zone = range Zones {
			offers = append(offers, o)
		}
	}
	return offers
}
