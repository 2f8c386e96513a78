package figures

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/sync/errgroup"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// Register adds the operations that read figures.
func (e *Exchange) Register(a huma.API, s *store.Store) {
	type chart struct {
		Name   api.MachineName `path:"name"`
		Pod    api.PodName     `query:"pod" doc:"namespace/name. Default: the machine itself."`
		Period rest.Period     `query:"period" doc:"Up to 7d. Default 1h."`
	}
	rest.Handle(a, rest.Route{ID: "getMetrics", Method: http.MethodGet, Path: "/v1/machines/{name}/metrics", Summary: "Read the chart data of a machine or a pod"},
		func(ctx context.Context, in *chart) (api.History, error) {
			m := records.Machines.Get(s.State(), in.Name)
			if m == nil {
				return api.History{}, api.Errorf(http.StatusNotFound, "there is no machine %q: see `drover machines list`", in.Name)
			}
			period, err := in.Period.Within(time.Hour, api.LongestHistory)
			if err != nil {
				return api.History{}, err
			}
			answer, err := e.Ask(ctx, m, agentapi.Question{Pod: in.Pod, Period: api.Duration(period)})
			if err != nil {
				answer.History = api.History{Points: []api.Figures{}, Pods: []api.PodName{}, Unavailable: err.Error()}
			}
			return answer.History, nil
		})

	type top struct {
		Pods bool `query:"pods" doc:"List pods instead of machines."`
	}
	rest.Handle(a, rest.Route{ID: "getTop", Method: http.MethodGet, Path: "/v1/top", Summary: "Read the latest figures of every machine or pod"},
		func(ctx context.Context, in *top) ([]api.Reading, error) {
			machines := records.Running(s.State())
			readings := make([][]api.Reading, len(machines))
			var asking errgroup.Group
			asking.SetLimit(256)
			for i, m := range machines {
				asking.Go(func() error {
					readings[i] = e.latest(ctx, m, in.Pods)
					return nil
				})
			}
			err := asking.Wait()
			return append([]api.Reading{}, slices.Concat(readings...)...), err
		})
}

func (e *Exchange) latest(ctx context.Context, m *api.Machine, pods bool) (readings []api.Reading) {
	answer, err := e.Ask(ctx, m, agentapi.Question{NoPods: !pods})
	if err != nil {
		return []api.Reading{{Machine: m.Name, Unavailable: err.Error()}}
	}
	if len(answer.Latest) == 0 {
		return []api.Reading{{Machine: m.Name, Unavailable: "its agent has only just started"}}
	}
	readings = make([]api.Reading, 0, len(answer.Latest))
	for _, pod := range slices.Sorted(maps.Keys(answer.Latest)) {
		if (pod != "") == pods {
			readings = append(readings, api.Reading{Machine: m.Name, Pod: pod, Figures: answer.Latest[pod]})
		}
	}
	return readings
}
