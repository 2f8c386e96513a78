package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
)

// CreateJoinToken invites one self-managed machine.
func (c *Client) CreateJoinToken(ctx context.Context, spec api.JoinTokenSpec) (api.Invitation, error) {
	return c.t.Call[api.Invitation](ctx, http.MethodPost, "/v1/tokens", spec)
}

// JoinTokens lists the join tokens that have not expired, without their secrets.
func (c *Client) JoinTokens(ctx context.Context) ([]api.JoinToken, error) {
	return c.t.Get[[]api.JoinToken](ctx, "/v1/tokens")
}

// RevokeJoinToken makes a token useless. A machine that has joined with it stays.
func (c *Client) RevokeJoinToken(ctx context.Context, id api.JoinTokenID) (api.JoinToken, error) {
	return c.remove[api.JoinToken](ctx, item("tokens", id))
}
