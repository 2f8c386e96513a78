package client

import (
	"context"
	"fmt"
	"net/http"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// Authority reads the certificate authority.
func (c *Client) Authority(ctx context.Context) (api.Authority, error) {
	return c.t.Get[api.Authority](ctx, "/v1/ca")
}

// StartRotation makes a new authority. The old one stays trusted until FinishRotation.
func (c *Client) StartRotation(ctx context.Context) (api.Authority, error) {
	return c.t.Call[api.Authority](ctx, http.MethodPost, "/v1/ca/rotation", transport.None{})
}

// FinishRotation retires the old authority. A client that knows only that one can make no new connection after it.
func (c *Client) FinishRotation(ctx context.Context, force bool) (api.Authority, error) {
	return c.remove[api.Authority](ctx, fmt.Sprint("/v1/ca/rotation?force=", force))
}
