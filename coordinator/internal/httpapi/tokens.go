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
	rest.Handle(a, rest.Route{ID: "listJoinTokens", Method: http.MethodGet, Path: "/v1/tokens", Summary: "List the join tokens"},
		func(context.Context, *rest.None) ([]*api.JoinToken, error) { return s.Desk.Tokens(), nil })

	type named struct {
		ID api.JoinTokenID `path:"id"`
	}
	rest.Handle(a, rest.Route{ID: "revokeJoinToken", Method: http.MethodDelete, Path: "/v1/tokens/{id}", Summary: "Revoke a join token"},
		func(ctx context.Context, in *named) (*api.JoinToken, error) { return s.Desk.Revoke(ctx, in.ID) })
}
