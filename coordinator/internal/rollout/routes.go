package rollout

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/api"
)

func (s *Service) read(name api.FleetName, err error) (api.Update, error) {
	if err != nil {
		return api.Update{}, err
	}
	state := s.Store.State()
	u, err := findUpdate(state, name)
	if err != nil {
		return api.Update{}, err
	}
	return s.describe(state, u), nil
}

// Register adds the operations on updates.
func (s *Service) Register(a huma.API) {
	const path = "/v1/fleets/{name}/update"
	type Fleet struct {
		Name api.FleetName `path:"name" doc:"A Fleet, or _self-managed for the self-managed workers."`
	}
	type start struct {
		Fleet
		Body api.UpdateRequest
	}
	type order struct {
		Fleet
		Order api.UpdateOrder `path:"order" doc:"pause, resume, rollback or cancel."`
	}
	rest.Handle(a, rest.Route{ID: "getUpdate", Method: http.MethodGet, Path: path, Summary: "Read a Fleet's latest update"},
		func(_ context.Context, in *Fleet) (api.Update, error) { return s.read(in.Name, nil) })
	rest.Handle(a, rest.Route{ID: "startUpdate", Method: http.MethodPost, Path: path, Summary: "Start a rolling update"},
		func(ctx context.Context, in *start) (api.Update, error) {
			return s.read(in.Name, s.Start(ctx, in.Name, in.Body))
		})
	rest.Handle(a, rest.Route{ID: "orderUpdate", Method: http.MethodPost, Path: path + "/{order}", Summary: "Pause, resume, roll back or cancel an update"},
		func(ctx context.Context, in *order) (api.Update, error) {
			return s.read(in.Name, s.Order(ctx, in.Name, in.Order))
		})
}
