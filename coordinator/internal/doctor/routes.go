package doctor

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/api"
)

// Register adds the doctor's operations.
func (d *Doctor) Register(a huma.API) {
	type ofFleet struct {
		Fleet api.FleetName `query:"fleet"`
	}
	type request struct {
		Body api.TrialRequest
	}
	trial := func(err error) (api.Trial, error) {
		if found := trials.Get(d.Store.State(), latest); err == nil && found != nil {
			return *found, nil
		} else if err == nil {
			err = api.Errorf(http.StatusNotFound, "there has been no live check: run `drover doctor --live`")
		}
		return api.Trial{}, err
	}
	rest.Handle(a, rest.Route{ID: "examine", Method: http.MethodPost, Path: "/v1/doctor", Summary: "Check the set-up"},
		func(ctx context.Context, _ *rest.None) ([]api.Finding, error) { return d.Examine(ctx), nil })
	rest.Handle(a, rest.Route{ID: "getTrialOffer", Method: http.MethodGet, Path: "/v1/doctor/offer", Summary: "Read what a live check would buy"},
		func(_ context.Context, in *ofFleet) (api.TrialOffer, error) {
			return d.cheapest(d.Store.State(), in.Fleet)
		})
	rest.Handle(a, rest.Route{ID: "startTrial", Method: http.MethodPost, Path: "/v1/doctor/trial", Summary: "Buy a machine, try it and delete it"},
		func(ctx context.Context, in *request) (api.Trial, error) { return trial(d.Start(ctx, in.Body)) })
	rest.Handle(a, rest.Route{ID: "getTrial", Method: http.MethodGet, Path: "/v1/doctor/trial", Summary: "Read the latest live check"},
		func(context.Context, *rest.None) (api.Trial, error) { return trial(nil) })
	rest.Handle(a, rest.Route{ID: "stopTrial", Method: http.MethodDelete, Path: "/v1/doctor/trial", Summary: "End the live check early"},
		func(ctx context.Context, _ *rest.None) (api.Trial, error) { return trial(d.Stop(ctx)) })
}
