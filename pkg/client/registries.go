package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// RegistryLogins lists the stored logins.
func (c *Client) RegistryLogins(ctx context.Context) ([]api.RegistryLogin, error) {
	return transport.Get[[]api.RegistryLogin](ctx, c.t, "/v1/registries")
}

// PutRegistryLogin stores a login, or replaces it.
func (c *Client) PutRegistryLogin(ctx context.Context, credential api.RegistryCredential) (api.RegistryLogin, error) {
	return transport.Call[api.RegistryLogin](ctx, c.t, http.MethodPut, item("registries", credential.Host), credential)
}

// DeleteRegistryLogin forgets a login that no Fleet uses.
func (c *Client) DeleteRegistryLogin(ctx context.Context, host api.RegistryHost) (api.RegistryLogin, error) {
	return remove[api.RegistryLogin](ctx, c, item("registries", host))
}
