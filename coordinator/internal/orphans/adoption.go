package orphans

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Register adds the operations on strays.
func (s *Sweeper) Register(a huma.API) {
	rest.Handle(a, rest.Route{ID: "listStrays", Method: http.MethodGet, Path: "/v1/strays", Summary: "List the machines that a restore has left without a record"},
		func(ctx context.Context, _ *rest.None) ([]api.Stray, error) {
			all, err := s.strays(ctx)
			return all.describe(s.Store.State()), err
		})

	rest.Handle(a, rest.Route{ID: "adoptStrays", Method: http.MethodPost, Path: "/v1/strays/adopt", Summary: "Take strays back as machines"},
		func(ctx context.Context, in *struct{ Body api.Adoption }) ([]api.Stray, error) {
			return s.adopt(ctx, in.Body.IDs)
		})

	type named struct {
		ID api.MachineID `path:"id"`
	}
	rest.Handle(a, rest.Route{ID: "deleteStray", Method: http.MethodDelete, Path: "/v1/strays/{id}", Summary: "Delete a stray's server, snapshots and Node, without a drain"},
		func(ctx context.Context, in *named) (api.Stray, error) { return s.discard(ctx, in.ID) })
}

func noStray(id api.MachineID) error {
	return api.Errorf(http.StatusNotFound, "there is no stray %q: see `drover strays list`", id)
}

func settle(tx *store.Tx, id api.MachineID) {
	records.Strays.Put(tx, id, &records.Stray{Machine: api.Machine{ID: id}, Settled: true})
}

// adopt takes back all of the machines, or none.
func (s *Sweeper) adopt(ctx context.Context, ids []api.MachineID) ([]api.Stray, error) {
	all, err := s.strays(ctx)
	if err != nil {
		return nil, err
	}
	return s.Store.Decide(ctx, func(tx *store.Tx) ([]api.Stray, error) {
		adopted := []api.Stray{}
		for _, id := range ids {
			st := all[id]
			if st == nil {
				return nil, noStray(id)
			}
			if obstacle := st.obstacle(tx.State); obstacle != "" {
				return nil, api.Errorf(http.StatusConflict, "stray %s cannot be adopted, because %s", id, obstacle)
			}
			records.Machines.Put(tx, st.machine.Name, st.record(tx.State, time.Now()))
			settle(tx, id)
			adopted = append(adopted, st.describe(tx.State))
		}
		return adopted, nil
	})
}

// record keeps what the machine is, and nothing of what was being done to it when its certificate was signed.
func (st *stray) record(s *store.State, now time.Time) *api.Machine {
	m := *st.machine
	m.Held, m.Replaces, m.Replacement, m.Notice, m.Removal, m.Suspension, m.CalledOff = false, nil, nil, nil, nil, nil, nil
	if fleet := records.Fleets.Get(s, m.Fleet); fleet != nil {
		m.Server, m.Template.UserScript, m.Template.Registries = st.servers[0].Server, fleet.Spec.Template.UserScript, fleet.Spec.Template.Registries
	}
	// A machine that is still starting would be given up at its old deadline, pods and all. One that is not well is repaired.
	m.Stages = append([]api.Stage(nil), m.Stages...)
	m.Enter(api.Ready, now)
	return &m
}

func (s *Sweeper) discard(ctx context.Context, id api.MachineID) (api.Stray, error) {
	all, err := s.strays(ctx)
	if err != nil {
		return api.Stray{}, err
	}
	st := all[id]
	if st == nil {
		return api.Stray{}, noStray(id)
	}
	if len(st.servers)+len(st.snapshots) > 0 {
		driver, err := s.Accounts.Driver(st.account)
		if err != nil {
			return api.Stray{}, err
		}
		for _, server := range st.servers {
			err = errors.Join(err, driver.Delete(ctx, server))
		}
		for _, snapshot := range st.snapshots {
			err = errors.Join(err, driver.DeleteSnapshot(ctx, snapshot))
		}
		if err != nil {
			return api.Stray{}, api.Errorf(http.StatusBadGateway, "cannot delete stray %s: %v", id, err)
		}
	}
	// A machine that has a record keeps its Node: what was deleted was a second server.
	if byID(s.Store.State())[id] == nil {
		if err := s.deleteNodeOf(ctx, id); err != nil {
			return api.Stray{}, err
		}
	}
	return s.Store.Decide(ctx, func(tx *store.Tx) (api.Stray, error) {
		settle(tx, id)
		return st.describe(tx.State), nil
	})
}

func (s *Sweeper) deleteNodeOf(ctx context.Context, id api.MachineID) error {
	for _, node := range s.View.Nodes() {
		if node.Spec.ProviderID == id.ProviderID() {
			err := s.View.Client.CoreV1().Nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
			if !apierrors.IsNotFound(err) {
				return err
			}
		}
	}
	return nil
}
