package client

import (
	"context"
	"net/http"
	"net/url"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// Plan says what would be bought for some objects, and buys nothing.
func (c *Client) Plan(ctx context.Context, r api.PlanRequest) (api.Plan, error) {
	return transport.Call[api.Plan](ctx, c.t, http.MethodPost, "/v1/plan", r)
}

// Offers lists what one Fleet may buy, or with "" what any may, at the prices that Drover compares.
func (c *Client) Offers(ctx context.Context, fleet api.FleetName) ([]api.Offer, error) {
	return transport.Get[[]api.Offer](ctx, c.t, "/v1/offers?"+url.Values{"fleet": {string(fleet)}}.Encode())
}
