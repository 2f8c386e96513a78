// Package accounts keeps the operator's cloud accounts, sealed, and hands out a driver for each.
package accounts

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const table store.Table[api.AccountName, record] = "accounts"

type record struct {
	api.Account
	Credentials seal.Sealed `json:"credentials"`
}

func purpose(name api.AccountName) seal.Purpose { return seal.Purpose("account " + name) }

// NewDriver makes the driver for a provider.
type NewDriver func(api.Provider, cloud.Config) (cloud.Driver, error)

// Accounts is the set of accounts in a store.
type Accounts struct {
	store     *store.Store
	key       *seal.Key
	newDriver NewDriver

	mu      sync.Mutex
	drivers map[api.AccountName]opened
}

type opened struct {
	from   *record
	driver cloud.Driver
}

// New returns the accounts of a store.
func New(s *store.Store, key *seal.Key, newDriver NewDriver) *Accounts {
	return &Accounts{store: s, key: key, newDriver: newDriver, drivers: map[api.AccountName]opened{}}
}

// All lists the accounts by name.
func All(s *store.State) []api.Account {
	all := []api.Account{}
	for _, r := range table.All(s) {
		all = append(all, r.Account)
	}
	return all
}

// Get returns an account, or nil.
func Get(s *store.State, name api.AccountName) *api.Account {
	if r := table.Get(s, name); r != nil {
		return &r.Account
	}
	return nil
}

// Regions lists where an account has, or lately had, a Fleet or a machine.
func Regions(s *store.State, name api.AccountName) []api.Region {
	var regions []api.Region
	for _, f := range records.Fleets.All(s) {
		if f.Spec.Account == name {
			regions = append(regions, f.Spec.Regions...)
		}
	}
	for _, m := range records.Machines.All(s) {
		if m.Account == name {
			regions = append(regions, m.Region)
		}
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}

func notFound(name api.AccountName) error {
	return api.Errorf(http.StatusNotFound, "there is no account %q: see `drover accounts list`", name)
}

func otherProvider(old *api.Account) error {
	return api.Invalid("provider", "account %s is at %s: add the new one under another name", old.Name, old.Provider)
}

// Driver returns the account's driver, the same one until the account changes.
func (a *Accounts) Driver(name api.AccountName) (cloud.Driver, error) {
	r := table.Get(a.store.State(), name)
	if r == nil {
		return nil, notFound(name)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.drivers[name]; known.from == r {
		return known.driver, nil
	}
	plain, err := a.key.Open(purpose(name), r.Credentials)
	if err != nil {
		return nil, err
	}
	request := api.AccountRequest{Account: r.Account}
	if err := json.Unmarshal(plain, &request.Credentials); err != nil {
		return nil, err
	}
	driver, err := a.open(request)
	if err == nil {
		a.drivers[name] = opened{from: r, driver: driver}
	}
	return driver, err
}

func (a *Accounts) open(r api.AccountRequest) (cloud.Driver, error) {
	cluster := records.ClusterOf(a.store.State())
	return a.newDriver(r.Provider, cloud.Config{
		Cluster: cluster.ID, WireGuardPort: cluster.Network.WireGuardPort, Endpoint: r.Endpoint, Credentials: r.Credentials,
		Ambient: r.Ambient, Profile: r.Profile, Project: r.Project,
	})
}

// Put stores an account once the cloud has accepted its credentials.
func (a *Accounts) Put(ctx context.Context, r api.AccountRequest) error {
	if err := r.Validate(); err != nil {
		return err
	}
	if old := Get(a.store.State(), r.Name); old != nil && old.Provider != r.Provider {
		return otherProvider(old)
	}
	driver, err := a.open(r)
	if err != nil {
		return err
	}
	if _, err := driver.Regions(ctx); errors.Is(err, cloud.ErrDenied) || errors.Is(err, cloud.ErrInvalid) {
		return api.Invalid("credentials", "%v: check that they are complete, still valid, and allowed what deploy/policies lists", err)
	} else if err != nil {
		return api.Errorf(http.StatusBadGateway, "cannot check the account with %s: %v", r.Provider, err)
	}
	if err := a.checkSameAccount(ctx, r, driver); err != nil {
		return err
	}
	plain, err := json.Marshal(r.Credentials) //nolint:gosec // sealed below
	if err != nil {
		return err
	}
	return a.store.Update(ctx, func(tx *store.Tx) error {
		if old := Get(tx.State, r.Name); old != nil && old.Provider != r.Provider {
			return otherProvider(old)
		}
		table.Put(tx, r.Name, &record{Account: r.Account, Credentials: a.key.Seal(purpose(r.Name), plain)})
		return nil
	})
}

// checkSameAccount refuses credentials for another project. With those, the cloud would answer that our servers and
// snapshots are gone, and they would be forgotten while they still cost money.
func (a *Accounts) checkSameAccount(ctx context.Context, r api.AccountRequest, driver cloud.Driver) error {
	state := a.store.State()
	if !slices.ContainsFunc(records.Living(state), func(m *api.Machine) bool {
		return m.Account == r.Name && (m.Server.ID != "" || m.Phase == api.Suspended)
	}) {
		return nil
	}
	servers, serversErr := driver.List(ctx, Regions(state, r.Name))
	snapshots, snapshotsErr := driver.ListSnapshots(ctx, Regions(state, r.Name))
	if err := errors.Join(serversErr, snapshotsErr); err != nil {
		return api.Errorf(http.StatusBadGateway, "cannot list what the account holds: %v", err)
	}
	if len(servers)+len(snapshots) == 0 {
		return api.Invalid("credentials", "they show none of the machines of account %s: use the same project, or add this one under another name", r.Name)
	}
	return nil
}

// Delete forgets an account that no Fleet uses, and returns it.
func (a *Accounts) Delete(ctx context.Context, name api.AccountName) (deleted *api.Account, err error) {
	err = a.store.Update(ctx, func(tx *store.Tx) error {
		if deleted = Get(tx.State, name); deleted == nil {
			return notFound(name)
		}
		for _, f := range records.Fleets.All(tx.State) {
			if f.Spec.Account == name {
				return api.Errorf(http.StatusConflict, "Fleet %s buys from account %s: delete the Fleet first", f.Metadata.Name, name)
			}
		}
		table.Delete(tx, name)
		return nil
	})
	return deleted, err
}
