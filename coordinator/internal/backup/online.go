package backup

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// largest is some hundred thousand machines' worth.
const largest = 64 << 20

// withCredentials are the tables of which only missing records are put back: the credentials in the others may have
// been replaced for a reason.
var withCredentials = []string{"accounts", "channels", "registryLogins"}

// Register adds the operations on backups.
func Register(a huma.API, s *store.Store, key *seal.Key) {
	rest.Handle(a, rest.Route{ID: "getBackup", Method: http.MethodGet, Path: "/v1/backup", Summary: "Get every record as one sealed file", AdminOnly: true},
		func(context.Context, *rest.None) ([]byte, error) { return Write(s.State(), key, time.Now()) })

	type file struct {
		DryRun  bool `query:"dryRun" doc:"Say what would change, and change nothing."`
		RawBody []byte
	}
	rest.Handle(a, rest.Route{ID: "restore", Method: http.MethodPost, Path: "/v1/restore", Summary: "Put a backup's Fleets, settings and accounts back", MaxBody: largest},
		func(ctx context.Context, in *file) (api.Restored, error) {
			b, err := Read(in.RawBody, key)
			if err != nil {
				return api.Restored{}, api.Errorf(http.StatusUnprocessableEntity, "%v", err)
			}
			var done api.Restored
			err = records.Change(ctx, s, in.DryRun, func(tx *store.Tx) (err error) {
				done, err = b.putBack(tx, time.Now())
				return err
			})
			return done, err
		})
}

// putBack restores what operators wrote. A running cluster knows its machines, tokens and members better than any backup.
func (b Backup) putBack(tx *store.Tx, now time.Time) (api.Restored, error) {
	done := api.Restored{Taken: b.Taken, NewerFleets: []api.FleetName{}, NewerMachines: []api.MachineName{}}
	if err := b.putSettingsBack(tx); err != nil {
		return done, err
	}
	for _, table := range withCredentials {
		tx.CopyMissing(table, b.State)
	}
	for _, then := range records.Fleets.All(b.State) {
		fleet, present := *then, records.Fleets.Get(tx.State, then.Metadata.Name)
		switch {
		case then.Deleting():
			continue
		case present == nil:
		case present.Deleting():
			return done, api.Errorf(http.StatusConflict, "Fleet %s is being deleted: wait until it has gone", then.Metadata.Name)
		case present.Spec.Account != then.Spec.Account:
			return done, api.Errorf(http.StatusConflict, "Fleet %s now buys from another account: delete it first", then.Metadata.Name)
		default:
			fleet.Metadata = present.Metadata
		}
		before := len(tx.Touched())
		if records.Fleets.Put(tx, fleet.Metadata.Name, &fleet); len(tx.Touched()) > before {
			records.Fleets.Edit(tx, fleet.Metadata.Name, func(f *api.Fleet) { f.Metadata.UpdateTimestamp = now })
		}
	}
	for _, f := range records.Fleets.All(tx.State) {
		if records.Fleets.Get(b.State, f.Metadata.Name) == nil {
			done.NewerFleets = append(done.NewerFleets, f.Metadata.Name)
		}
	}
	for _, m := range records.Living(tx.State) {
		if then := records.Machines.Get(b.State, m.Name); then == nil || then.ID != m.ID {
			done.NewerMachines = append(done.NewerMachines, m.Name)
		}
	}
	done.Changed = tx.Touched()
	return done, nil
}

// putSettingsBack keeps the currency that the machines are priced in, and the rates that newer Fleets need.
func (b Backup) putSettingsBack(tx *store.Tx) error {
	then, present := records.SettingsOf(b.State), records.SettingsOf(tx.State)
	if then.Currency != "" && present.Currency != "" && then.Currency != present.Currency {
		return api.Errorf(http.StatusConflict, "the backup's costs are in %s and the cluster's in %s: apply Settings with that currency first", then.Currency, present.Currency)
	}
	then.Currency = cmp.Or(then.Currency, present.Currency)
	rates := map[api.Currency]float64{}
	maps.Copy(rates, present.ExchangeRates)
	maps.Copy(rates, then.ExchangeRates)
	then.ExchangeRates = rates
	records.PutSettings(tx, then)
	return nil
}
