package client

import (
	"context"
	"net/http"
	"net/url"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// Doctor checks the set-up.
func (c *Client) Doctor(ctx context.Context) ([]api.Finding, error) {
	return c.t.Call[[]api.Finding](ctx, http.MethodPost, "/v1/doctor", transport.None{})
}

// TrialOffer returns the cheapest machine of a Fleet, or with "" of any.
func (c *Client) TrialOffer(ctx context.Context, fleet api.FleetName) (api.TrialOffer, error) {
	return c.t.Get[api.TrialOffer](ctx, "/v1/doctor/offer?fleet="+url.QueryEscape(string(fleet)))
}

// StartTrial buys a machine for a live check. The coordinator deletes it, whatever becomes of the caller.
func (c *Client) StartTrial(ctx context.Context, r api.TrialRequest) (api.Trial, error) {
	return c.t.Call[api.Trial](ctx, http.MethodPost, "/v1/doctor/trial", r)
}

// Trial returns the latest live check.
func (c *Client) Trial(ctx context.Context) (api.Trial, error) {
	return c.t.Get[api.Trial](ctx, "/v1/doctor/trial")
}

// StopTrial ends a live check early.
func (c *Client) StopTrial(ctx context.Context) (api.Trial, error) {
	return c.remove[api.Trial](ctx, "/v1/doctor/trial")
}
