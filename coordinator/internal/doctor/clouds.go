package doctor

import (
	"context"
	"net/http"
	"time"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

func (d *Doctor) checkCredentials(ctx context.Context, s *store.State, r *report) {
	var names []api.AccountName
	for _, account := range accounts.All(s) {
		driver, err := d.Accounts.Driver(account.Name)
		if err == nil {
			_, err = driver.Regions(ctx)
		}
		if names = append(names, account.Name); err != nil {
			r.fail("Check the way to the cloud's API, and give the account new credentials with `drover accounts add`.", "account %s: %v", account.Name, err)
		}
	}
	if len(names) == 0 {
		r.warn("Run `drover accounts add`, unless all machines are your own.", "there is no cloud account")
	}
	r.otherwise("the clouds accept %s", some(names))
}

func (d *Doctor) checkQuota(ctx context.Context, s *store.State, r *report) {
	for _, fleet := range records.Fleets.All(s) {
		name := fleet.Metadata.Name
		cheapest, err := d.cheapest(s, name)
		if err != nil {
			r.fail("See `drover fleets describe "+string(name)+"`.", "%v", err)
			continue
		}
		var room cloud.Headroom
		driver, err := d.Accounts.Driver(fleet.Spec.Account)
		if err == nil {
			room, err = driver.Headroom(ctx, cheapest.Offer)
		}
		switch kind := cheapest.Offer.InstanceType; {
		case err != nil:
			r.warn("Let the account read its quotas.", "Fleet %s: cannot read the quota: %v", name, err)
		case !room.Known:
			r.add(api.Passed, "", "Fleet %s: the cloud does not tell its quota", name)
		case room.Servers <= 0:
			r.fail("Ask the cloud to raise it.", "Fleet %s: the quota %s has no room for another %s", name, room.Quota, kind)
		default:
			r.add(api.Passed, "", "Fleet %s: the quota %s has room for %d more of %s", name, room.Quota, room.Servers, kind)
		}
	}
	r.otherwise("there is no Fleet")
}

// cheapest returns the cheapest offer of a Fleet, or with "" of any. Spot comes last, since losing it would fail a trial.
func (d *Doctor) cheapest(s *store.State, only api.FleetName) (best api.TrialOffer, err error) {
	for _, fleet := range records.Fleets.All(s) {
		if only != "" && only != fleet.Metadata.Name || fleet.Deleting() {
			continue
		}
		for _, o := range d.Market.Offers(s, fleet, time.Now()) {
			spot, bestSpot := o.CapacityType == api.Spot, best.Offer.CapacityType == api.Spot
			if !o.SoldOut && (best.Fleet == "" || bestSpot && !spot || spot == bestSpot && o.HourlyCost < best.Offer.HourlyCost) {
				best = api.TrialOffer{Fleet: fleet.Metadata.Name, Offer: o}
			}
		}
	}
	switch {
	case best.Fleet != "":
		return best, nil
	case only == "":
		return best, api.Errorf(http.StatusConflict, "no Fleet has anything to buy: apply one, or see `drover fleets list`")
	}
	return best, api.Errorf(http.StatusConflict, "there is no Fleet %s that has anything to buy: see `drover fleets list`", only)
}
