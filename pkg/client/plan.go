package client

import (
	"context"
	"net/http"
	"net/url"

	"drover.dev/drover/pkg/api"
)

// Plan says what would be bought for some objects, and buys nothing.
func (c *Client) Plan(ctx context.Context, r api.PlanRequest) (api.Plan, error) {
	return c.t.Call[api.Plan](ctx, http.MethodPost, "/v1/plan", r)
}

// Offers lists what one Fleet may buy, or with "" what any may, at the prices that Drover compares.
func (c *Client) Offers(ctx context.Context, fleet api.FleetName) ([]api.Offer, error) {
	return c.t.Get[[]api.Offer](ctx, "/v1/offers?"+url.Values{"fleet": {string(fleet)}}.Encode())
}
