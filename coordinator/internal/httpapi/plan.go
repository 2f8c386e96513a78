package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/access"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/documents"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/whatif"
)

const mostPlanBytes = 32 << 20

func (s *Service) registerPlan(a huma.API) {
	rest.Handle(a, rest.Route{
		ID: "plan", Method: http.MethodPost, Path: "/v1/plan", Summary: "Say what would be bought for some objects, and buy nothing",
		ReadOnly: true, MaxBody: mostPlanBytes,
	}, func(ctx context.Context, in *struct{ Body api.PlanRequest }) (api.Plan, error) {
		return s.plan(ctx, in.Body)
	})

	type filter struct {
		Fleet api.FleetName `query:"fleet"`
	}
	rest.Handle(a, rest.Route{ID: "listOffers", Method: http.MethodGet, Path: "/v1/offers", Summary: "List what the Fleets may buy"},
		func(_ context.Context, in *filter) ([]api.Offer, error) { return s.offers(in.Fleet) })
}

func (s *Service) offers(only api.FleetName) ([]api.Offer, error) {
	state, offers, listed := s.Store.State(), []api.Offer{}, map[api.OfferKey]int{}
	if only != "" && records.Fleets.Get(state, only) == nil {
		return nil, api.Invalid("fleet", "there is no Fleet %s: see `drover fleets list`", only)
	}
	for _, fleet := range records.Fleets.All(state) {
		if only != "" && fleet.Metadata.Name != only {
			continue
		}
		for _, o := range s.ScaleUp.Survey.Market.Offers(state, fleet, time.Now()) {
			// Two Fleets may pay differently for one offer, by their disks or their accounts' discounts.
			if i, twice := listed[o.OfferKey]; !twice {
				listed[o.OfferKey], offers = len(offers), append(offers, o)
			} else if o.HourlyCost < offers[i].HourlyCost {
				offers[i] = o
			}
		}
	}
	return offers, nil
}

func (s *Service) plan(ctx context.Context, request api.PlanRequest) (api.Plan, error) {
	docs := make([]documents.Document, len(request.Objects))
	for i, object := range request.Objects {
		docs[i] = documents.Document{Source: fmt.Sprint("object ", i+1), JSON: object}
	}
	files, err := whatif.Read(docs)
	if err != nil {
		return api.Plan{}, api.Invalid("objects", "%v", err)
	}
	if err := s.View.Trouble(); err != nil {
		return api.Plan{}, &api.Error{Status: http.StatusServiceUnavailable, Message: fmt.Sprintf("the cluster cannot be seen: %v", err)}
	}
	survey, state := s.ScaleUp.Survey, s.Store.State()
	in := survey.Input(state, time.Now())
	if !files.HasPods() {
		in = survey.Outlook(state, time.Now()).Input
	}
	for _, fleet := range files.Fleets {
		fleet.Metadata.ResourceVersion = ""
		if err := s.Fleets.Apply(ctx, fleet, true); err != nil {
			return api.Plan{}, fmt.Errorf("in Fleet %s: %w", fleet.Metadata.Name, err)
		}
		in.Pools = slices.DeleteFunc(in.Pools, func(p planner.Pool) bool { return p.Fleet == fleet.Metadata.Name })
		if pool, open := survey.Pool(state, fleet, time.Now()); open {
			in.Pools = append(in.Pools, pool)
		}
	}
	if files.Settings != nil {
		in.Limits, in.Scheduling = files.Settings.Spec.Limits, files.Settings.Spec.Scheduling
	}
	if err := files.Apply(&in); err != nil {
		return api.Plan{}, api.Invalid("objects", "%v", err)
	}
	whatif.Provision(&in.Storage)
	switch {
	case request.Offline:
		in.Images = nil
	case len(request.Objects) > 0 && access.Caller(ctx).Role != api.Admin:
		// A viewer's manifests must not choose whom the coordinator calls, nor with which secret.
		in.Images = survey.Images.Known
	default:
		survey.Images.Await(ctx, whatif.Pods(in))
	}
	currency := records.SettingsOf(state).Currency
	if i := slices.IndexFunc(in.Pools, func(p planner.Pool) bool { return len(p.Offers) > 0 }); i >= 0 && currency == "" {
		currency = in.Pools[i].Offers[0].Currency
	}
	return whatif.Report(in, currency, func(in planner.Input) planner.Plan { return purchase.Plan(state, in) }), nil
}
