// Package overview sums up cost, capacity and decisions, and describes Nodes.
package overview

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

const shownDecisions = 20

// Service answers from the store and the view.
type Service struct {
	Store *store.Store
	View  *kube.View

	mu      sync.Mutex
	counted capacity
}

// capacity is kept for a moment, because adding it up visits every pod.
type capacity struct {
	allocatable, requested api.Amounts
	until                  time.Time
}

// Register adds the operations.
func (s *Service) Register(a huma.API) {
	type query struct {
		Period rest.Period `query:"period" doc:"How far back the costs go, up to 31d. Default 24h."`
	}
	rest.Handle(a, rest.Route{ID: "getOverview", Method: http.MethodGet, Path: "/v1/overview", Summary: "Read cost over time, capacity and recent decisions"},
		func(_ context.Context, in *query) (api.Overview, error) {
			period, err := in.Period.Within(24*time.Hour, keepFor)
			if err != nil {
				return api.Overview{}, err
			}
			state, now := s.Store.State(), time.Now()
			overview := api.Overview{Costs: costsSince(state, now.Add(-period), now), Decisions: decisions(state)}
			overview.Allocatable, overview.Requested = s.Capacity()
			return overview, nil
		})

	type named struct {
		Name api.MachineName `path:"name"`
	}
	rest.Handle(a, rest.Route{ID: "getNode", Method: http.MethodGet, Path: "/v1/machines/{name}/node", Summary: "Read a machine's Node, with its pods and events"},
		func(ctx context.Context, in *named) (api.Node, error) { return s.node(ctx, in.Name) })
}

// Capacity returns what the Ready workers offer, and what their pods ask for.
func (s *Service) Capacity() (allocatable, requested api.Amounts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	start := time.Now()
	if start.Before(s.counted.until) {
		return s.counted.allocatable, s.counted.requested
	}
	for _, m := range records.Running(s.Store.State()) {
		if node := s.View.NodeOf(m); m.Role == api.Worker && kube.NodeReady(node) {
			allocatable = allocatable.Plus(amountsOf(node.Status.Allocatable))
			for _, pod := range s.View.PodsOn(m.Name) {
				requested = requested.Plus(planner.Requests(pod))
			}
		}
	}
	s.counted = capacity{allocatable, requested, time.Now().Add(20 * time.Since(start))}
	return allocatable, requested
}

func decisions(state *store.State) []api.Decision {
	all := []api.Decision{}
	for _, m := range records.Machines.All(state) {
		if !m.SelfManaged() {
			all = append(all, api.Decision{At: m.Stages[0].At, Machine: m.Name, InstanceType: m.InstanceType, Bought: true, Reason: m.Reason})
		}
		if m.Removal != nil {
			all = append(all, api.Decision{At: m.Removal.At, Machine: m.Name, InstanceType: m.InstanceType, Reason: m.Removal.Reason})
		}
	}
	slices.SortStableFunc(all, func(a, b api.Decision) int { return b.At.Compare(a.At) })
	return all[:min(len(all), shownDecisions)]
}
