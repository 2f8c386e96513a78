package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/api"
)

func (s *Service) registerAccounts(a huma.API) {
	rest.Handle(a, rest.Route{ID: "listAccounts", Method: http.MethodGet, Path: "/v1/accounts", Summary: "List the cloud accounts"},
		func(context.Context, *rest.None) ([]api.Account, error) { return accounts.All(s.Store.State()), nil })

	type put struct {
		Name api.AccountName `path:"name"`
		Body api.AccountRequest
	}
	rest.Handle(a, rest.Route{ID: "putAccount", Method: http.MethodPut, Path: "/v1/accounts/{name}", Summary: "Add a cloud account, or replace its credentials"},
		func(ctx context.Context, in *put) (api.Account, error) {
			in.Body.Name = in.Name
			return in.Body.Account, s.Accounts.Put(ctx, in.Body)
		})

	type named struct {
		Name api.AccountName `path:"name"`
	}
	rest.Handle(a, rest.Route{ID: "deleteAccount", Method: http.MethodDelete, Path: "/v1/accounts/{name}", Summary: "Forget a cloud account"},
		func(ctx context.Context, in *named) (*api.Account, error) { return s.Accounts.Delete(ctx, in.Name) })
}
