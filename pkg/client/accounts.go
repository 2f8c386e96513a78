package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// Accounts lists the cloud accounts.
func (c *Client) Accounts(ctx context.Context) ([]api.Account, error) {
	return transport.Get[[]api.Account](ctx, c.t, "/v1/accounts")
}

// PutAccount adds an account or replaces its credentials, once the cloud has accepted them.
func (c *Client) PutAccount(ctx context.Context, r api.AccountRequest) (api.Account, error) {
	return transport.Call[api.Account](ctx, c.t, http.MethodPut, item("accounts", r.Name), r)
}

// DeleteAccount forgets an account that nothing uses.
func (c *Client) DeleteAccount(ctx context.Context, name api.AccountName) (api.Account, error) {
	return remove[api.Account](ctx, c, item("accounts", name))
}
