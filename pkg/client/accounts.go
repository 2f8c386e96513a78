package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
)

// Accounts lists the cloud accounts.
func (c *Client) Accounts(ctx context.Context) ([]api.Account, error) {
	return c.t.Get[[]api.Account](ctx, "/v1/accounts")
}

// PutAccount adds an account or replaces its credentials, once the cloud has accepted them.
func (c *Client) PutAccount(ctx context.Context, r api.AccountRequest) (api.Account, error) {
	return c.t.Call[api.Account](ctx, http.MethodPut, item("accounts", r.Name), r)
}

// DeleteAccount forgets an account that nothing uses.
func (c *Client) DeleteAccount(ctx context.Context, name api.AccountName) (api.Account, error) {
	return c.remove[api.Account](ctx, item("accounts", name))
}
