package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

type machinePath struct {
	Name api.MachineName `path:"name"`
}

func findMachine(s *store.State, name api.MachineName) (*api.Machine, error) {
	if m := records.Machines.Get(s, name); m != nil {
		return m, nil
	}
	return nil, api.Errorf(http.StatusNotFound, "there is no machine %q: see `drover machines list`", name)
}

// live returns a machine with what is seen of it right now.
func (s *Service) live(stored *api.Machine, now time.Time) api.Machine {
	m := *stored
	if m.Phase.Gone() {
		return m
	}
	agent, node := s.Presence.Of(m.ID, now), s.View.NodeOf(stored)
	m.Live = api.Live{
		AgentConnected: agent.Connected, NodeReady: kube.NodeReady(node), Cordoned: node != nil && node.Spec.Unschedulable,
		Pods: len(s.View.PodsOn(m.Name)), Activity: agent.Activity, Error: cmp.Or(agent.Trouble, agent.Error),
	}
	if m.Phase == api.Draining && agent.Drain != nil {
		m.Live.Activity = strings.Join(agent.Drain.Left, "; ")
	}
	return m
}

func (s *Service) machine(name api.MachineName) (api.Machine, error) {
	m, err := findMachine(s.Store.State(), name)
	if err != nil {
		return api.Machine{}, err
	}
	return s.live(m, time.Now()), nil
}

func (s *Service) registerMachines(a huma.API) {
	type filter struct {
		Fleet api.FleetName `query:"fleet"`
		All   bool          `query:"all" doc:"Include machines that were deleted in the last day."`
	}
	rest.Handle(a, rest.Route{ID: "listMachines", Method: http.MethodGet, Path: "/v1/machines", Summary: "List the machines"},
		func(_ context.Context, in *filter) ([]api.Machine, error) {
			machines, now := []api.Machine{}, time.Now()
			for _, m := range records.Machines.All(s.Store.State()) {
				if (in.Fleet == "" || m.Fleet == in.Fleet) && (in.All || !m.Phase.Gone()) {
					machines = append(machines, s.live(m, now))
				}
			}
			return machines, nil
		})

	rest.Handle(a, rest.Route{ID: "getMachine", Method: http.MethodGet, Path: "/v1/machines/{name}", Summary: "Read a machine"},
		func(_ context.Context, in *machinePath) (api.Machine, error) { return s.machine(in.Name) })

	rest.Handle(a, rest.Route{ID: "deleteMachine", Method: http.MethodDelete, Path: "/v1/machines/{name}", Summary: "Drain and delete a machine"},
		func(ctx context.Context, in *machinePath) (api.Machine, error) {
			err := s.Store.Update(ctx, func(tx *store.Tx) error {
				m, err := findMachine(tx.State, in.Name)
				if err != nil {
					return err
				}
				now, removal := time.Now(), api.Removal{Reason: "deleted by an operator"}
				if s.View.Trouble() != nil {
					// Nothing can be drained, and the bill should stop.
					removal.DrainBy = now
				}
				records.EditMachine(tx, m, func(m *api.Machine) { lifecycle.Remove(m, removal, now) })
				return nil
			})
			if err != nil {
				return api.Machine{}, err
			}
			return s.machine(in.Name)
		})
}
