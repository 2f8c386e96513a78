// Package fleets applies, describes and deletes Fleets.
package fleets

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"time"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/market"
	"drover.dev/drover/coordinator/internal/pool"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/registries"
	"drover.dev/drover/coordinator/internal/rollout"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/repack"
	"drover.dev/drover/pkg/wake"
)

// Service keeps the Fleets.
type Service struct {
	Store    *store.Store
	Accounts *accounts.Accounts
	Market   *market.Market
	View     *kube.View
	Guard    *disruption.Guard
	Updates  *rollout.Service
	// Notes say what keeps a Fleet from the size that it would have.
	Notes []func(api.FleetName) []string
}

// NotFound is the refusal for a Fleet that does not exist.
func NotFound(name api.FleetName) error {
	return api.Errorf(http.StatusNotFound, "there is no Fleet %q: see `drover fleets list`", name)
}

func versionOf(s *store.State, name api.FleetName) string {
	return strconv.FormatUint(uint64(records.Fleets.Revision(s, name)), 10)
}

// Apply fills in a Fleet's defaults and stores it, if it is valid and the cloud can honour it.
func (s *Service) Apply(ctx context.Context, f *api.Fleet, dryRun bool) error {
	f.Default()
	if err := f.Validate(); err != nil {
		return err
	}
	if err := registries.Check(s.Store.State(), f.Spec.Template.Registries); err != nil {
		return err
	}
	currency, err := s.checkWithCloud(ctx, f)
	if err != nil {
		return err
	}
	return records.Change(ctx, s.Store, dryRun, func(tx *store.Tx) error {
		if err := s.Updates.Admit(tx.State, records.Fleets.Get(tx.State, f.Metadata.Name), f); err != nil {
			return err
		}
		return put(tx, *f, currency, time.Now())
	})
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
	pool.Reschedule(tx, old, &f, now)
	return nil
}

// SetPaused pauses or resumes autoscaling for one Fleet, or for pool.AllFleets.
func (s *Service) SetPaused(ctx context.Context, name api.FleetName, paused bool) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		if name != pool.AllFleets && records.Fleets.Get(tx.State, name) == nil {
			return NotFound(name)
		}
		return pool.SetPaused(tx, name, paused, time.Now())
	})
}

// Loss returns what deleting a Fleet would destroy.
func (s *Service) Loss(state *store.State, name api.FleetName) (api.FleetLoss, error) {
	loss := api.FleetLoss{Machines: []api.MachineName{}, Suspended: []api.MachineName{}, LocalVolumes: []string{}}
	if records.Fleets.Get(state, name) == nil {
		return loss, NotFound(name)
	}
	for _, m := range records.Living(state) {
		if m.Fleet != name {
			continue
		}
		if m.Phase == api.Suspended {
			loss.Suspended = append(loss.Suspended, m.Name)
		} else {
			loss.Machines = append(loss.Machines, m.Name)
		}
		loss.Pods += len(repack.Moving(s.View.PodsOn(m.Name)))
		for _, volume := range s.Guard.LocalVolumes(m.Name) {
			loss.LocalVolumes = append(loss.LocalVolumes, fmt.Sprintf("%s on %s", volume, m.Name))
		}
	}
	if err := s.View.Trouble(); err != nil {
		loss.LocalVolumes = append(loss.LocalVolumes, fmt.Sprintf("perhaps others, because %v", err))
	}
	return loss, nil
}

// Delete starts removing a Fleet's machines. The Fleet itself goes after them.
func (s *Service) Delete(ctx context.Context, name api.FleetName, deleteLocalData bool) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		if records.Fleets.Get(tx.State, name) == nil {
			return NotFound(name)
		}
		now := time.Now()
		records.Fleets.Edit(tx, name, func(f *api.Fleet) { f.Metadata.DeletionTimestamp = now })
		for _, m := range records.Living(tx.State) {
			if m.Fleet != name {
				continue
			}
			if volumes := s.Guard.LocalVolumes(m.Name); len(volumes) > 0 && !deleteLocalData {
				return api.Errorf(http.StatusConflict, "machine %s holds the local PersistentVolume %s: pass deleteLocalData=true to lose it", m.Name, volumes[0])
			}
			records.EditMachine(tx, m, func(m *api.Machine) { lifecycle.Remove(m, api.Removal{Reason: "its Fleet was deleted"}, now) })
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
		pool.Forget(tx, f.Metadata.Name)
		return nil
	})
}
