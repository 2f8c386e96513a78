package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// CreateJoinToken invites one self-managed machine.
func (c *Client) CreateJoinToken(ctx context.Context, spec api.JoinTokenSpec) (api.Invitation, error) {
	return transport.Call[api.Invitation](ctx, c.t, http.MethodPost, "/v1/tokens", spec)
}

// JoinTokens lists the join tokens that have not expired, without their secrets.
func (c *Client) JoinTokens(ctx context.Context) ([]api.JoinToken, error) {
	return transport.Get[[]api.JoinToken](ctx, c.t, "/v1/tokens")
}

// RevokeJoinToken makes a token useless. A machine that has joined with it stays.
func (c *Client) RevokeJoinToken(ctx context.Context, id api.JoinTokenID) (api.JoinToken, error) {
	return remove[api.JoinToken](ctx, c, item("tokens", id))
}
