package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
)

// RegistryLogins lists the stored logins.
func (c *Client) RegistryLogins(ctx context.Context) ([]api.RegistryLogin, error) {
	return c.t.Get[[]api.RegistryLogin](ctx, "/v1/registries")
}

// PutRegistryLogin stores a login, or replaces it.
func (c *Client) PutRegistryLogin(ctx context.Context, credential api.RegistryCredential) (api.RegistryLogin, error) {
	return c.t.Call[api.RegistryLogin](ctx, http.MethodPut, item("registries", credential.Host), credential)
}

// DeleteRegistryLogin forgets a login that no Fleet uses.
func (c *Client) DeleteRegistryLogin(ctx context.Context, host api.RegistryHost) (api.RegistryLogin, error) {
	return c.remove[api.RegistryLogin](ctx, item("registries", host))
}
