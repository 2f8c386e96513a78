package httpapi

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/fleets"
	"drover.dev/drover/coordinator/internal/pool"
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

func (s *Service) registerPause(a huma.API, verb string, paused bool) {
	summary := strings.ToUpper(verb[:1]) + verb[1:] + " autoscaling for "
	rest.Handle(a, rest.Route{ID: verb + "Fleet", Method: http.MethodPost, Path: "/v1/fleets/{name}/" + verb, Summary: summary + "a Fleet"},
		func(ctx context.Context, in *fleetPath) (api.Fleet, error) {
			if in.Name == pool.AllFleets {
				return api.Fleet{}, fleets.NotFound(in.Name)
			}
			if err := s.Fleets.SetPaused(ctx, in.Name, paused); err != nil {
				return api.Fleet{}, err
			}
			return s.fleet(in.Name)
		})
	rest.Handle(a, rest.Route{ID: verb + "AllFleets", Method: http.MethodPost, Path: "/v1/" + verb, Summary: summary + "all Fleets"},
		func(ctx context.Context, _ *rest.None) ([]api.Fleet, error) {
			err := s.Fleets.SetPaused(ctx, pool.AllFleets, paused)
			return s.Fleets.Describe(s.Store.State(), time.Now()), err
		})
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

	rest.Handle(a, rest.Route{ID: "getFleetLoss", Method: http.MethodGet, Path: "/v1/fleets/{name}/loss", Summary: "See what deleting a Fleet would destroy"},
		func(_ context.Context, in *fleetPath) (api.FleetLoss, error) {
			return s.Fleets.Loss(s.Store.State(), in.Name)
		})

	s.registerPause(a, "pause", true)
	s.registerPause(a, "resume", false)

	type remove struct {
		Name            api.FleetName `path:"name"`
		DeleteLocalData bool          `query:"deleteLocalData" doc:"Consent to the loss of local PersistentVolumes."`
	}
	rest.Handle(a, rest.Route{ID: "deleteFleet", Method: http.MethodDelete, Path: "/v1/fleets/{name}", Summary: "Delete a Fleet and its machines"},
		func(ctx context.Context, in *remove) (api.Fleet, error) {
			// Read first: an empty Fleet can be gone before the reply is made.
			f, err := s.fleet(in.Name)
			if err != nil {
				return f, err
			}
			return f, s.Fleets.Delete(ctx, in.Name, in.DeleteLocalData)
		})
}
