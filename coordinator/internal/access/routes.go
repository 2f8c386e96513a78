package access

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Register adds the operations on tokens and the audit log.
func Register(a huma.API, s *store.Store) {
	rest.Handle(a, rest.Route{ID: "whoAmI", Method: http.MethodGet, Path: "/v1/whoami", Summary: "Say whose token or session this is"},
		func(ctx context.Context, _ *rest.None) (api.AccessToken, error) { return Caller(ctx), nil })

	rest.Handle(a, rest.Route{ID: "listAccessTokens", Method: http.MethodGet, Path: "/v1/access-tokens", Summary: "List the operators' tokens"},
		func(context.Context, *rest.None) ([]api.AccessToken, error) {
			list := []api.AccessToken{}
			for _, t := range tokens.All(s.State()) {
				list = append(list, t.AccessToken)
			}
			return list, nil
		})

	rest.Handle(a, rest.Route{ID: "createAccessToken", Method: http.MethodPost, Path: "/v1/access-tokens", Summary: "Make a token for an operator"},
		func(ctx context.Context, in *struct{ Body api.AccessTokenSpec }) (api.IssuedToken, error) {
			return s.Decide(ctx, func(tx *store.Tx) (api.IssuedToken, error) { return Issue(tx, in.Body, time.Now()) })
		})

	type named struct {
		Name api.AccessTokenName `path:"name"`
	}
	rest.Handle(a, rest.Route{ID: "revokeAccessToken", Method: http.MethodDelete, Path: "/v1/access-tokens/{name}", Summary: "Revoke a token and end its sessions"},
		func(ctx context.Context, in *named) (api.AccessToken, error) {
			return s.Decide(ctx, func(tx *store.Tx) (api.AccessToken, error) { return revoke(tx, in.Name, time.Now()) })
		})

	type filter struct {
		Token api.AccessTokenName `query:"token" doc:"Only what this token changed."`
		Limit int                 `query:"limit" default:"100" minimum:"1" maximum:"10000"`
	}
	rest.Handle(a, rest.Route{ID: "listAudit", Method: http.MethodGet, Path: "/v1/audit", Summary: "List who changed what, newest first"},
		func(_ context.Context, in *filter) ([]api.AuditEntry, error) {
			return latest(s.State(), in.Token, in.Limit), nil
		})

	// The Guard answers these two itself, because they come before there is a caller.
	a.OpenAPI().AddOperation(&huma.Operation{
		OperationID: "signIn", Method: http.MethodPost, Path: sessionPath, Summary: "Trade a token for a browser's session cookie",
		Responses: map[string]*huma.Response{"200": {Description: "The token's name and role, as from /v1/whoami."}},
	})
	a.OpenAPI().AddOperation(&huma.Operation{
		OperationID: "signOut", Method: http.MethodDelete, Path: sessionPath, Summary: "End a browser's session",
		Responses: map[string]*huma.Response{"204": {Description: "The session has ended."}},
	})
}
