package registries

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/api"
)

// Register adds the operator's operations.
func (l Logins) Register(a huma.API) {
	rest.Handle(a, rest.Route{ID: "listRegistryLogins", Method: http.MethodGet, Path: "/v1/registries", Summary: "List the registry logins"},
		func(context.Context, *rest.None) ([]api.RegistryLogin, error) { return All(l.Store.State()), nil })

	type put struct {
		Host api.RegistryHost `path:"host"`
		Body api.RegistryCredential
	}
	rest.Handle(a, rest.Route{ID: "putRegistryLogin", Method: http.MethodPut, Path: "/v1/registries/{host}", Summary: "Store a registry login"},
		func(ctx context.Context, in *put) (api.RegistryLogin, error) {
			in.Body.Host = in.Host
			return in.Body.RegistryLogin, l.Put(ctx, in.Body)
		})

	type named struct {
		Host api.RegistryHost `path:"host"`
	}
	rest.Handle(a, rest.Route{ID: "deleteRegistryLogin", Method: http.MethodDelete, Path: "/v1/registries/{host}", Summary: "Forget a registry login"},
		func(ctx context.Context, in *named) (api.RegistryLogin, error) { return l.Delete(ctx, in.Host) })
}
