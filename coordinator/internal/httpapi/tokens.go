package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/api"
)

func (s *Service) registerTokens(a huma.API) {
	rest.Handle(a, rest.Route{ID: "createJoinToken", Method: http.MethodPost, Path: "/v1/tokens", Summary: "Invite one self-managed machine"},
		func(ctx context.Context, in *struct{ Body api.JoinTokenSpec }) (api.Invitation, error) {
			return s.Desk.Invite(ctx, in.Body)
		})
}
