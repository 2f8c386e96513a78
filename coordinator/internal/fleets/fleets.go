// Package fleets applies, describes and deletes Fleets.
package fleets

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"time"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/market"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// Service keeps the Fleets.
type Service struct {
	Store    *store.Store
	Accounts *accounts.Accounts
	Market   *market.Market
}

// NotFound is the refusal for a Fleet that does not exist.
func NotFound(name api.FleetName) error {
	return api.Errorf(http.StatusNotFound, "there is no Fleet %q: see `drover fleets list`", name)
}

func versionOf(s *store.State, name api.FleetName) string {
	return strconv.FormatUint(uint64(records.Fleets.Revision(s, name)), 10)
}

var errDryRun = errors.New("dry run")

// Apply fills in a Fleet's defaults and stores it, if it is valid and the cloud can honour it.
func (s *Service) Apply(ctx context.Context, f *api.Fleet, dryRun bool) error {
	f.Default()
	if err := f.Validate(); err != nil {
		return err
	}
	currency, err := s.checkWithCloud(ctx, f)
	if err != nil {
		return err
	}
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		if err := put(tx, *f, currency, time.Now()); err != nil || !dryRun {
			return err
		}
		return errDryRun
	})
	if errors.Is(err, errDryRun) {
		return nil
	}
	return err
}

func put(tx *store.Tx, f api.Fleet, currency api.Currency, now time.Time) error {
	name, settings := f.Metadata.Name, records.SettingsOf(tx.State)
	old := records.Fleets.Get(tx.State, name)
	_, convertible := settings.Rate(currency)
	switch {
	case accounts.Get(tx.State, f.Spec.Account) == nil:
		return api.Invalid("spec.account", "account %s has just been deleted: add it again", f.Spec.Account)
	case !convertible:
		return api.Invalid("spec.account", "its prices are in %s and the cluster's in %s: apply Settings with spec.exchangeRates.%[1]s first", currency, settings.Currency)
	case old != nil && old.Deleting():
		return api.Errorf(http.StatusConflict, "Fleet %s is being deleted: wait until it has gone", name)
	case old != nil && f.Metadata.ResourceVersion != "" && f.Metadata.ResourceVersion != versionOf(tx.State, name):
		return api.Errorf(http.StatusConflict, "Fleet %s has changed since version %s: read it again, or leave out metadata.resourceVersion", name, f.Metadata.ResourceVersion)
	case old != nil && old.Spec.Account != f.Spec.Account:
		return api.Invalid("spec.account", "cannot change from %s: make a new Fleet and delete this one", old.Spec.Account)
	case old != nil && reflect.DeepEqual(old.Spec, f.Spec):
		return nil
	}
	if settings.Currency == "" {
		settings.Currency = currency
		records.PutSettings(tx, settings)
	}
	f.Metadata, f.Status = api.FleetMeta{Name: name, CreationTimestamp: now, UpdateTimestamp: now}, api.FleetStatus{}
	if old != nil {
		f.Metadata.CreationTimestamp = old.Metadata.CreationTimestamp
	}
	records.Fleets.Put(tx, name, &f)
	return nil
}

// Delete starts removing a Fleet's machines. The Fleet itself goes after them.
func (s *Service) Delete(ctx context.Context, name api.FleetName) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		if records.Fleets.Get(tx.State, name) == nil {
			return NotFound(name)
		}
		now := time.Now()
		records.Fleets.Edit(tx, name, func(f *api.Fleet) { f.Metadata.DeletionTimestamp = now })
		for _, m := range records.Living(tx.State) {
			if m.Fleet == name {
				records.EditMachine(tx, m, func(m *api.Machine) { lifecycle.Remove(m, api.Removal{Reason: "its Fleet was deleted"}, now) })
			}
		}
		return nil
	})
}

// Run finishes the deletion of Fleets. It runs on the leader.
func (s *Service) Run(ctx context.Context) {
	const retry = 5 * time.Second
	wake.Loop(ctx, retry, func(ctx context.Context) {
		state := s.Store.State()
		for _, f := range records.Fleets.All(state) {
			name := f.Metadata.Name
			if !f.Deleting() || slices.ContainsFunc(records.Living(state), func(m *api.Machine) bool { return m.Fleet == name }) {
				continue
			}
			if err := s.release(ctx, f); err != nil && ctx.Err() == nil {
				slog.Warn("cannot finish deleting a Fleet yet", "fleet", name, "error", err)
				wake.Sleep(ctx, retry)
			}
		}
	}, &s.Store.Changed)
}

func (s *Service) release(ctx context.Context, f *api.Fleet) error {
	driver, err := s.Accounts.Driver(f.Spec.Account)
	if err != nil {
		return err
	}
	if err := driver.Release(ctx, f); err != nil {
		return fmt.Errorf("remove what it had in the cloud: %w", err)
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		records.Fleets.Delete(tx, f.Metadata.Name)
		return nil
	})
}
