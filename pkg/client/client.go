// Package client is the Go client of Drover's HTTP API. A refusal is an *api.Error.
package client

import (
	"context"
	"net/http"
	"net/url"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// Client calls a coordinator with an operator's token.
type Client struct {
	t *transport.Transport
}

// New returns a client without connecting.
func New(cfg Config) (*Client, error) {
	t, err := transport.New(transport.Config{Servers: cfg.Servers, CA: []byte(cfg.CA), Token: cfg.Token, Known: cfg.known(), Learned: cfg.remember})
	if err != nil {
		return nil, err
	}
	return &Client{t: t}, nil
}

// Status sums up the cluster.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return c.t.Get[api.Status](ctx, "/v1/status")
}

// Settings returns the cluster-wide settings.
func (c *Client) Settings(ctx context.Context) (api.Settings, error) {
	return c.t.Get[api.Settings](ctx, "/v1/settings")
}

// ApplySettings replaces the cluster-wide settings.
func (c *Client) ApplySettings(ctx context.Context, s api.Settings) (api.Settings, error) {
	return c.t.Call[api.Settings](ctx, http.MethodPut, "/v1/settings", s)
}

func item[N ~string](collection string, name N) string {
	return "/v1/" + collection + "/" + url.PathEscape(string(name))
}

func (c *Client) remove[Out any](ctx context.Context, path string) (Out, error) {
	return c.t.Call[Out](ctx, http.MethodDelete, path, transport.None{})
}

// CheckSettings refuses what ApplySettings would refuse, and stores nothing.
func (c *Client) CheckSettings(ctx context.Context, s api.Settings) (api.Settings, error) {
	return c.t.Call[api.Settings](ctx, http.MethodPut, "/v1/settings?dryRun=true", s)
}
