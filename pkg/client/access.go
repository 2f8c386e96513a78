package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"drover.dev/drover/pkg/api"
)

// WhoAmI describes the client's own token.
func (c *Client) WhoAmI(ctx context.Context) (api.AccessToken, error) {
	return c.t.Get[api.AccessToken](ctx, "/v1/whoami")
}

// AccessTokens lists the operators' tokens by name.
func (c *Client) AccessTokens(ctx context.Context) ([]api.AccessToken, error) {
	return c.t.Get[[]api.AccessToken](ctx, "/v1/access-tokens")
}

// CreateAccessToken makes a token for an operator.
func (c *Client) CreateAccessToken(ctx context.Context, spec api.AccessTokenSpec) (api.IssuedToken, error) {
	return c.t.Call[api.IssuedToken](ctx, http.MethodPost, "/v1/access-tokens", spec)
}

// RevokeAccessToken ends a token and its sessions.
func (c *Client) RevokeAccessToken(ctx context.Context, name api.AccessTokenName) (api.AccessToken, error) {
	return c.remove[api.AccessToken](ctx, item("access-tokens", name))
}

// Audit lists the latest changes first, of one token or, with "", of all.
func (c *Client) Audit(ctx context.Context, of api.AccessTokenName, limit int) ([]api.AuditEntry, error) {
	query := url.Values{"token": {string(of)}, "limit": {strconv.Itoa(limit)}}
	return c.t.Get[[]api.AuditEntry](ctx, "/v1/audit?"+query.Encode())
}
