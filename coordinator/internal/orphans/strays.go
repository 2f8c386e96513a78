package orphans

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/pki"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
)

// Notice looks at the certificate of each agent that calls. One that a restore has left without a record is noted for
// adoption, and told to keep trying.
func (s *Sweeper) Notice(ctx context.Context, leaf *x509.Certificate) error {
	state := s.Store.State()
	known := records.Machines.Get(state, api.MachineName(leaf.Subject.CommonName))
	if !records.MayBeUnrecorded(state, pki.Issued(leaf)) || known != nil && known.Enrolment.KeyHash == certs.HashKey(leaf.RawSubjectPublicKeyInfo) {
		return nil
	}
	m := pki.Passport(leaf)
	// A record that knows of a later server, or of the machine's end, is newer than the certificate.
	if m == nil || known != nil && known.ID == m.ID && (known.Phase.Gone() || known.Resumes > m.Resumes) {
		return nil
	}
	noted := records.Strays.Get(state, m.ID)
	if noted != nil && noted.Settled {
		return nil
	}
	if noted == nil {
		err := s.Store.Update(ctx, func(tx *store.Tx) error {
			if records.Strays.Get(tx.State, m.ID) == nil {
				records.Strays.Put(tx, m.ID, &records.Stray{Machine: *m})
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return api.Errorf(http.StatusServiceUnavailable, "the coordinator was restored without machine %s: adopt it with `drover strays adopt`", m.Name)
}

// stray is all that is known of one.
type stray struct {
	id      api.MachineID
	account api.AccountName
	// machine is nil until the agent has called.
	machine   *api.Machine
	servers   []cloud.Server
	snapshots []cloud.Snapshot
}

type strays map[api.MachineID]*stray

func (all strays) of(id api.MachineID, account api.AccountName) *stray {
	if all[id] == nil {
		all[id] = &stray{id: id, account: account}
	}
	return all[id]
}

// strays asks the clouds, so that a machine whose agent is silent is shown too.
func (s *Sweeper) strays(ctx context.Context) (strays, error) {
	all, state := strays{}, s.Store.State()
	if !records.MayBeUnrecorded(state, time.Time{}) {
		return all, nil
	}
	for _, noted := range records.Strays.All(state) {
		if !noted.Settled {
			all.of(noted.Machine.ID, noted.Machine.Account).machine = &noted.Machine
		}
	}
	for _, account := range accounts.All(state) {
		held, err := s.list(ctx, account.Name)
		if err != nil {
			return nil, api.Errorf(http.StatusBadGateway, "cannot list what account %s holds: %v", account.Name, err)
		}
		recorded := byID(s.Store.State())
		for _, server := range held.servers {
			if all[server.Machine] != nil || unclaimed(recorded[server.Machine], server) && records.MayBeUnrecorded(state, server.CreatedAt) {
				found := all.of(server.Machine, account.Name)
				found.servers = append(found.servers, server)
			}
		}
		for _, snapshot := range held.snapshots {
			if recorded[snapshot.Machine] == nil && records.MayBeUnrecorded(state, snapshot.CreatedAt) {
				found := all.of(snapshot.Machine, account.Name)
				found.snapshots = append(found.snapshots, snapshot)
			}
		}
	}
	return all, nil
}

// obstacle says why a stray cannot be adopted, or returns "".
func (st *stray) obstacle(s *store.State) string {
	m := st.machine
	switch {
	case m == nil && len(st.servers) == 0:
		return "only its snapshot is left"
	case m == nil:
		return "its agent has not called"
	case !m.SelfManaged() && records.Fleets.Get(s, m.Fleet) == nil:
		return fmt.Sprintf("its Fleet is missing: apply Fleet %s first", m.Fleet)
	case !m.SelfManaged() && len(st.servers) != 1:
		return fmt.Sprintf("account %s shows %d servers for it", m.Account, len(st.servers))
	}
	for _, other := range records.Living(s) {
		if other.ID != m.ID && (other.Name == m.Name || other.OverlayIP == m.OverlayIP) {
			return fmt.Sprintf("machine %s has its name or overlay address: delete one of the two", other.Name)
		}
	}
	return ""
}

func (st *stray) describe(s *store.State) api.Stray {
	out := api.Stray{ID: st.id, Account: st.account, Obstacle: st.obstacle(s)}
	if st.machine != nil {
		out.Name, out.Fleet = st.machine.Name, st.machine.Fleet
	}
	if len(st.servers) > 0 {
		out.Server = st.servers[0].ID
	}
	return out
}

func (all strays) describe(s *store.State) []api.Stray {
	list := []api.Stray{}
	for _, id := range slices.Sorted(maps.Keys(all)) {
		list = append(list, all[id].describe(s))
	}
	slices.SortStableFunc(list, func(a, b api.Stray) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// Warnings tells of the machines that wait for adoption.
func Warnings(s *store.State) []string {
	if waiting := len(records.StrayAddresses(s)); waiting > 0 {
		return []string{fmt.Sprintf("The restored records lack %d of the machines, which are off the overlay until they are adopted: see `drover strays list`", waiting)}
	}
	return nil
}
