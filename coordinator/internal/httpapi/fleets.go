package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/fleets"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/api"
)

type fleetPath struct {
	Name api.FleetName `path:"name"`
}

func (s *Service) fleet(name api.FleetName) (api.Fleet, error) {
	for _, f := range s.Fleets.Describe(s.Store.State(), time.Now()) {
		if f.Metadata.Name == name {
			return f, nil
		}
	}
	return api.Fleet{}, fleets.NotFound(name)
}

func (s *Service) registerFleets(a huma.API) {
	rest.Handle(a, rest.Route{ID: "listFleets", Method: http.MethodGet, Path: "/v1/fleets", Summary: "List the Fleets"},
		func(context.Context, *rest.None) ([]api.Fleet, error) {
			return s.Fleets.Describe(s.Store.State(), time.Now()), nil
		})

	rest.Handle(a, rest.Route{ID: "getFleet", Method: http.MethodGet, Path: "/v1/fleets/{name}", Summary: "Read a Fleet"},
		func(_ context.Context, in *fleetPath) (api.Fleet, error) { return s.fleet(in.Name) })

	type put struct {
		Name   api.FleetName `path:"name"`
		DryRun bool          `query:"dryRun" doc:"Check the Fleet and store nothing."`
		Body   api.Fleet
	}
	rest.Handle(a, rest.Route{ID: "putFleet", Method: http.MethodPut, Path: "/v1/fleets/{name}", Summary: "Create or replace a Fleet"},
		func(ctx context.Context, in *put) (api.Fleet, error) {
			if in.Body.Metadata.Name != in.Name {
				return api.Fleet{}, api.Invalid("metadata.name", "%q is not the %q of the path: make them the same", in.Body.Metadata.Name, in.Name)
			}
			if err := s.Fleets.Apply(ctx, &in.Body, in.DryRun); err != nil || in.DryRun {
				return in.Body, err
			}
			return s.fleet(in.Name)
		})

	rest.Handle(a, rest.Route{ID: "deleteFleet", Method: http.MethodDelete, Path: "/v1/fleets/{name}", Summary: "Delete a Fleet and its machines"},
		func(ctx context.Context, in *fleetPath) (api.Fleet, error) {
			// Read first: an empty Fleet can be gone before the reply is made.
			f, err := s.fleet(in.Name)
			if err != nil {
				return f, err
			}
			return f, s.Fleets.Delete(ctx, in.Name)
		})
}
