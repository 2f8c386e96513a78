package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// machineAndData names a machine whose disk is to go.
type machineAndData struct {
	Name            api.MachineName `path:"name"`
	DeleteLocalData bool            `query:"deleteLocalData" doc:"Go ahead although local PersistentVolumes are lost."`
}

// orderMachine commits an operator's wish for a machine, and returns the machine.
func (s *Service) orderMachine(ctx context.Context, name api.MachineName, order func(*api.Machine, time.Time) error) (api.Machine, error) {
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		m, err := records.FindMachine(tx.State, name)
		if err == nil {
			records.EditMachine(tx, m, func(m *api.Machine) { err = order(m, time.Now()) })
		}
		return err
	})
	if err != nil {
		return api.Machine{}, err
	}
	return s.machine(name)
}

// discarding is orderMachine for a wish that ends with the machine's disk gone.
func (s *Service) discarding(order func(*api.Machine, time.Time) error) func(context.Context, *machineAndData) (api.Machine, error) {
	return func(ctx context.Context, in *machineAndData) (api.Machine, error) {
		return s.orderMachine(ctx, in.Name, func(m *api.Machine, now time.Time) error {
			keepsData := m.SelfManaged() || m.Phase.Gone() || m.Phase == api.Deleting
			if volumes := s.Guard.LocalVolumes(m.Name); len(volumes) > 0 && !keepsData && !in.DeleteLocalData {
				return api.Errorf(http.StatusConflict, "machine %s holds the local PersistentVolume %s: set deleteLocalData to give that up, or suspend the machine",
					m.Name, strings.Join(volumes, ", "))
			}
			return order(m, now)
		})
	}
}

func (s *Service) deleteMachine(m *api.Machine, now time.Time) error {
	removal := api.Removal{Reason: "deleted by an operator"}
	if s.View.Trouble() != nil {
		// Nothing can be drained, and the bill should stop.
		removal.DrainBy = now
	}
	if m.Replacement != nil && len(m.Replacement.By) == 0 {
		m.Replacement = nil
	}
	lifecycle.Remove(m, removal, now)
	return nil
}

func (s *Service) uncordonMachine(ctx context.Context, in *machinePath) (api.Machine, error) {
	m, err := s.orderMachine(ctx, in.Name, lifecycle.Release)
	if err != nil || !m.Live.Cordoned {
		return m, err
	}
	// The controller lifts only a drain's cordon, and this one may be kubectl's.
	_, err = s.View.Client.CoreV1().Nodes().Patch(ctx, string(m.Name), types.MergePatchType, []byte(`{"spec":{"unschedulable":false}}`), metav1.PatchOptions{})
	if err != nil {
		return m, fmt.Errorf("uncordon Node %s: %w", m.Name, err)
	}
	m.Live.Cordoned = false
	return m, nil
}

type resumeInput struct {
	Name         api.MachineName  `path:"name"`
	InstanceType api.InstanceType `query:"instanceType" doc:"Another type in the same zone, for when the machine's own is not to be had."`
}

func (s *Service) resumeMachine(ctx context.Context, in *resumeInput) (api.Machine, error) {
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		m, err := records.FindMachine(tx.State, in.Name)
		if err != nil {
			return err
		}
		if m.Phase == api.Suspended {
			offers := s.Fleets.Market.Offers(tx.State, records.Fleets.Get(tx.State, m.Fleet), time.Now())
			records.EditMachine(tx, m, func(m *api.Machine) { err = lifecycle.Refit(m, offers, in.InstanceType) })
		}
		if err != nil {
			return err
		}
		return lifecycle.Resume(tx, in.Name, time.Now())
	})
	if err != nil {
		return api.Machine{}, err
	}
	return s.machine(in.Name)
}

func (s *Service) registerMachineOrders(a huma.API) {
	post := func(verb, summary string) rest.Route {
		return rest.Route{ID: verb + "Machine", Method: http.MethodPost, Path: "/v1/machines/{name}/" + verb, Summary: summary}
	}
	rest.Handle(a, rest.Route{ID: "deleteMachine", Method: http.MethodDelete, Path: "/v1/machines/{name}", Summary: "Drain and delete a machine"},
		s.discarding(s.deleteMachine))
	rest.Handle(a, post("recreate", "Replace a machine by a new one"), s.discarding(lifecycle.Recreate))
	rest.Handle(a, post("drain", "Move a machine's pods away and leave it cordoned"),
		func(ctx context.Context, in *machinePath) (api.Machine, error) {
			return s.orderMachine(ctx, in.Name, lifecycle.Hold)
		})
	rest.Handle(a, post("uncordon", "Return a machine to service"), s.uncordonMachine)
	rest.Handle(a, post("suspend", "Keep a machine's disk as a snapshot and delete its server"),
		func(ctx context.Context, in *machinePath) (api.Machine, error) {
			return s.orderMachine(ctx, in.Name, func(m *api.Machine, now time.Time) error {
				return lifecycle.Suspend(m, "suspended by an operator", false, now)
			})
		})
	rest.Handle(a, post("resume", "Bring a suspended machine back"), s.resumeMachine)
}
