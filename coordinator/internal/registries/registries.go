// Package registries keeps the logins with which nodes pull images. Passwords are sealed, and opened only for agents.
package registries

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const logins store.Table[api.RegistryHost, stored] = "registryLogins"

type stored struct {
	api.RegistryLogin
	Password seal.Sealed `json:"password"`
}

func purpose(host api.RegistryHost) seal.Purpose { return seal.Purpose("registry " + host) }

// Logins stores and opens logins.
type Logins struct {
	Store *store.Store
	Key   *seal.Key
}

// All lists the logins.
func All(s *store.State) []api.RegistryLogin {
	all := []api.RegistryLogin{}
	for _, login := range logins.All(s) {
		all = append(all, login.RegistryLogin)
	}
	return all
}

// Revisions changes whenever a login does.
func Revisions(s *store.State) (revisions []store.Revision) {
	for _, login := range logins.All(s) {
		revisions = append(revisions, logins.Revision(s, login.Host))
	}
	return revisions
}

// Check returns a problem for each login that a Fleet names and that is not stored.
func Check(s *store.State, wanted api.Registries) error {
	var p api.Problems
	for i, host := range wanted.Logins {
		if logins.Get(s, host) == nil {
			p.Add(fmt.Sprintf("spec.template.registries.logins[%d]", i), "there is no login for %s: store one with `drover registries login %[1]s`", host)
		}
	}
	return p.Err()
}

// Put stores a login.
func (l Logins) Put(ctx context.Context, c api.RegistryCredential) error {
	if err := c.Validate(); err != nil {
		return err
	}
	return l.Store.Update(ctx, func(tx *store.Tx) error {
		logins.Put(tx, c.Host, &stored{RegistryLogin: c.RegistryLogin, Password: l.Key.Seal(purpose(c.Host), []byte(c.Password))})
		return nil
	})
}

// Delete forgets a login that no Fleet names.
func (l Logins) Delete(ctx context.Context, host api.RegistryHost) (login api.RegistryLogin, err error) {
	err = l.Store.Update(ctx, func(tx *store.Tx) error {
		old := logins.Get(tx.State, host)
		if old == nil {
			return api.Errorf(http.StatusNotFound, "there is no login for %s: see `drover registries list`", host)
		}
		for _, fleet := range records.Fleets.All(tx.State) {
			if slices.Contains(fleet.Spec.Template.Registries.Logins, host) {
				return api.Errorf(http.StatusConflict, "Fleet %s uses the login for %s: take it out of spec.template.registries.logins first", fleet.Metadata.Name, host)
			}
		}
		login = old.RegistryLogin
		logins.Delete(tx, host)
		return nil
	})
	return login, err
}

// Open returns those of the logins that are stored.
func (l Logins) Open(s *store.State, hosts []api.RegistryHost) (credentials []api.RegistryCredential, err error) {
	for _, host := range hosts {
		login := logins.Get(s, host)
		if login == nil {
			continue
		}
		password, err := l.Key.Open(purpose(host), login.Password)
		if err != nil {
			return nil, fmt.Errorf("open the login for %s: %w", host, err)
		}
		credentials = append(credentials, api.RegistryCredential{RegistryLogin: login.RegistryLogin, Password: string(password)})
	}
	return credentials, nil
}
