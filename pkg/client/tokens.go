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
