package fleets

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/pkg/api"
)

// checkWithCloud refuses a Fleet that could never buy, and returns the currency of its prices.
func (s *Service) checkWithCloud(ctx context.Context, f *api.Fleet) (api.Currency, error) {
	if accounts.Get(s.Store.State(), f.Spec.Account) == nil {
		return "", api.Invalid("spec.account", "there is no account %q: add it with `drover accounts add`", f.Spec.Account)
	}
	currency, err := s.check(ctx, f)
	if _, invalid := errors.AsType[api.Problems](err); err != nil && !invalid {
		return "", api.Errorf(http.StatusBadGateway, "cannot check the Fleet with its cloud: %v", err)
	}
	return currency, err
}

func (s *Service) check(ctx context.Context, f *api.Fleet) (api.Currency, error) {
	driver, err := s.Accounts.Driver(f.Spec.Account)
	if err != nil {
		return "", err
	}
	regions, err := driver.Regions(ctx)
	if err != nil {
		return "", err
	}
	if err := checkAmong("spec.regions", f.Spec.Regions, regions); err != nil {
		return "", err
	}
	offers, err := s.Market.Fetch(ctx, f)
	if err != nil {
		return "", err
	}
	types := make([]api.InstanceType, len(offers))
	for i, o := range offers {
		types[i] = o.InstanceType
	}
	if err := checkAmong("spec.instanceTypes", f.Spec.InstanceTypes, types); err != nil {
		return "", err
	}
	allowed := f.Spec.Select(offers)
	if len(allowed) == 0 {
		return "", api.Invalid("spec.requirements", "none of the %d offers in these regions is allowed: loosen the requirements or the instance types", len(offers))
	}
	return allowed[0].Currency, driver.Check(ctx, f)
}

func checkAmong[T ~string](field string, wanted, known []T) error {
	const shown = 25
	var p api.Problems
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	for i, value := range wanted {
		at, found := slices.BinarySearch(known, value)
		if slices.Contains(wanted[:i], value) {
			p.Add(fmt.Sprintf("%s[%d]", field, i), "%q is given twice: keep one", value)
		}
		if found {
			continue
		}
		first := max(min(at-shown/2, len(known)-shown), 0)
		var nearby []string
		for _, k := range known[first:min(first+shown, len(known))] {
			nearby = append(nearby, string(k))
		}
		p.Add(fmt.Sprintf("%s[%d]", field, i), "the cloud does not offer %q: use one such as %s", value, strings.Join(nearby, ", "))
	}
	return p.Err()
}
