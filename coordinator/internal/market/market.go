// Package market knows what each Fleet can buy right now, and at what price. Asking it never calls a cloud.
package market

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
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
	// readTime bounds the reading of one list, which nothing is bought without when the coordinator starts.
	readTime = 90 * time.Second
	// Rest is how long an offer that was out of stock is passed over.
	Rest = 3 * time.Minute
)

var retryPause = wake.Backoff{First: retryEvery, Longest: time.Minute}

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
	offers   []api.Offer
	err      error
	failures int
	due      time.Time
}

// Market caches the price lists of the regions that Fleets use.
type Market struct {
	// Changed is notified when prices or stock have changed.
	Changed wake.Signal

	store    *store.Store
	accounts *accounts.Accounts

	mu      sync.Mutex
	lists   map[place]priceList
	reading map[place]bool
	resting map[api.OfferKey]time.Time
}

// New returns an empty market.
func New(s *store.Store, a *accounts.Accounts) *Market {
	return &Market{store: s, accounts: a, lists: map[place]priceList{}, reading: map[place]bool{}, resting: map[api.OfferKey]time.Time{}}
}

// Run keeps the price lists fresh. Each is read by itself, so that a cloud that hangs holds up no other.
func (m *Market) Run(ctx context.Context) {
	var reading sync.WaitGroup
	defer reading.Wait()
	wake.Loop(ctx, retryEvery, func(ctx context.Context) {
		now, fleets := time.Now(), records.Fleets.All(m.store.State())
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, fleet := range fleets {
			for _, at := range places(fleet) {
				if now.Before(m.lists[at].due) || m.reading[at] {
					continue
				}
				m.reading[at] = true
				reading.Go(func() {
					m.refresh(ctx, at, cloud.NeedsOf(fleet))
					m.mu.Lock()
					defer m.mu.Unlock()
					delete(m.reading, at)
				})
			}
		}
		// A list that no Fleet uses is never renewed.
		maps.DeleteFunc(m.lists, func(at place, list priceList) bool { return now.Sub(list.due) > refreshEvery && !m.reading[at] })
		maps.DeleteFunc(m.resting, func(_ api.OfferKey, until time.Time) bool { return now.After(until) })
	}, &m.store.Changed)
}

// Fetch returns everything on sale in a Fleet's regions, in the cloud's currency. It calls the cloud for the lists
// that it lacks, and fails only if it cannot get one of those.
func (m *Market) Fetch(ctx context.Context, fleet *api.Fleet) ([]api.Offer, error) {
	var offers []api.Offer
	for _, at := range places(fleet) {
		m.mu.Lock()
		list := m.lists[at]
		m.mu.Unlock()
		if list.offers == nil {
			if list = m.refresh(ctx, at, cloud.NeedsOf(fleet)); list.offers == nil && list.err != nil {
				return nil, list.err
			}
		}
		offers = append(offers, list.offers...)
	}
	return offers, nil
}

func (m *Market) refresh(ctx context.Context, at place, needs cloud.Needs) priceList {
	ctx, cancel := context.WithTimeout(ctx, readTime)
	defer cancel()
	var offers []api.Offer
	driver, err := m.accounts.Driver(at.account)
	if err == nil {
		offers, err = driver.Offers(ctx, at.region, needs)
	}
	defer m.Changed.Notify()
	m.mu.Lock()
	defer m.mu.Unlock()
	list := m.lists[at]
	if err == nil {
		list = priceList{offers: offers, due: time.Now().Add(refreshEvery)}
	} else {
		if list.failures++; list.failures == 1 && !errors.Is(err, context.Canceled) {
			slog.Warn("cannot read a price list", "account", at.account, "region", at.region, "error", err)
		}
		// The old prices stay: they are better than none.
		list.err, list.due = err, time.Now().Add(retryPause.Exact(list.failures))
	}
	m.lists[at] = list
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
