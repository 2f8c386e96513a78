// Package market knows what each Fleet can buy right now, and at what price. Asking it never calls a cloud.
package market

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	refreshEvery = 10 * time.Minute
	retryEvery   = 15 * time.Second
	// Rest is how long an offer that was out of stock is passed over.
	Rest = 3 * time.Minute
)

type place struct {
	account api.AccountName
	region  api.Region
	// needs is a cloud.Needs as text: Fleets with the same ones share a list.
	needs string
}

func places(fleet *api.Fleet) []place {
	needs := fmt.Sprintf("%#v", cloud.NeedsOf(fleet))
	all := make([]place, len(fleet.Spec.Regions))
	for i, region := range fleet.Spec.Regions {
		all[i] = place{fleet.Spec.Account, region, needs}
	}
	return all
}

type priceList struct {
	offers []api.Offer
	err    error
	due    time.Time
}

// Market caches the price lists of the regions that Fleets use.
type Market struct {
	// Changed is notified when prices or stock have changed.
	Changed wake.Signal

	store    *store.Store
	accounts *accounts.Accounts

	mu      sync.Mutex
	lists   map[place]priceList
	resting map[api.OfferKey]time.Time
}

// New returns an empty market.
func New(s *store.Store, a *accounts.Accounts) *Market {
	return &Market{store: s, accounts: a, lists: map[place]priceList{}, resting: map[api.OfferKey]time.Time{}}
}

// Run keeps the price lists fresh.
func (m *Market) Run(ctx context.Context) {
	wake.Loop(ctx, retryEvery, func(ctx context.Context) {
		for _, fleet := range records.Fleets.All(m.store.State()) {
			if _, err := m.Fetch(ctx, fleet); err != nil && ctx.Err() == nil {
				slog.Debug("no price list", "fleet", fleet.Metadata.Name, "error", err)
			}
		}
	}, &m.store.Changed)
}

// Fetch returns everything on sale in a Fleet's regions, in the cloud's currency. It calls the cloud for the lists
// that are due, and fails only for a region of which it has none.
func (m *Market) Fetch(ctx context.Context, fleet *api.Fleet) ([]api.Offer, error) {
	var offers []api.Offer
	var failure error
	for _, at := range places(fleet) {
		list := m.refresh(ctx, at, cloud.NeedsOf(fleet))
		if offers = append(offers, list.offers...); list.offers == nil && list.err != nil {
			failure = list.err
		}
	}
	return offers, failure
}

func (m *Market) refresh(ctx context.Context, at place, needs cloud.Needs) priceList {
	m.mu.Lock()
	list := m.lists[at]
	m.mu.Unlock()
	if time.Now().Before(list.due) {
		return list
	}
	var offers []api.Offer
	driver, err := m.accounts.Driver(at.account)
	if err == nil {
		offers, err = driver.Offers(ctx, at.region, needs)
	}
	if err == nil {
		list = priceList{offers: offers, due: time.Now().Add(refreshEvery)}
	} else {
		// The old prices stay: they are better than none.
		list.err, list.due = err, time.Now().Add(retryEvery)
	}
	m.mu.Lock()
	m.lists[at] = list
	m.mu.Unlock()
	m.Changed.Notify()
	return list
}

// Offers returns what a Fleet allows, after the account's discount and in the cluster's currency.
func (m *Market) Offers(s *store.State, fleet *api.Fleet, now time.Time) []api.Offer {
	account, settings := accounts.Get(s, fleet.Spec.Account), records.SettingsOf(s)
	if account == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var offers []api.Offer
	for _, at := range places(fleet) {
		for _, o := range fleet.Spec.Select(m.lists[at].offers) {
			rate, known := rateOf(s, account, o.Currency)
			if !known {
				continue
			}
			o.HourlyCost, o.Currency = o.HourlyCost.Times(rate), settings.Currency
			o.SoldOut = o.SoldOut || now.Before(m.resting[o.OfferKey])
			offers = append(offers, o)
		}
	}
	return offers
}

// rateOf turns a list price into what the account pays, in the cluster's currency.
func rateOf(s *store.State, account *api.Account, currency api.Currency) (rate float64, known bool) {
	settings := records.SettingsOf(s)
	rate, known = settings.Rate(currency)
	return rate * (1 - account.Discount/100), known
}

// SnapshotCost asks the cloud what a machine's snapshot costs an hour, and returns that in the cluster's currency.
func (m *Market) SnapshotCost(ctx context.Context, machine *api.Machine, snapshot api.Snapshot) (api.Money, error) {
	state := m.store.State()
	driver, err := m.accounts.Driver(machine.Account)
	if err != nil {
		return 0, err
	}
	price, err := driver.SnapshotPrice(ctx, machine.Region)
	if err != nil {
		return 0, err
	}
	rate, known := rateOf(state, accounts.Get(state, machine.Account), price.Currency)
	if !known {
		return 0, fmt.Errorf("there is no exchange rate for %s: set one in the Settings", price.Currency)
	}
	return price.Amount.Times(rate * snapshot.SizeGiB / api.HoursPerMonth), nil
}

// Trouble returns why a Fleet's prices could not be refreshed, or nil.
func (m *Market) Trouble(fleet *api.Fleet) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, at := range places(fleet) {
		if err := m.lists[at].err; err != nil {
			return err
		}
	}
	return nil
}

// Loaded reports whether every region of every Fleet has been asked for its prices. Buying before that could pass over
// the cheapest.
func (m *Market) Loaded(s *store.State) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, fleet := range records.Fleets.All(s) {
		for _, at := range places(fleet) {
			if _, asked := m.lists[at]; !asked {
				return false
			}
		}
	}
	return true
}

// SoldOut rests one offer.
func (m *Market) SoldOut(offer api.OfferKey, now time.Time) {
	m.mu.Lock()
	m.resting[offer] = now.Add(Rest)
	m.mu.Unlock()
	m.Changed.Notify()
}
