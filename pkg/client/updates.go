package client

import (
	"context"
	"net/http"
	"net/url"

	"drover.dev/drover/pkg/api"
)

// Update returns a Fleet's latest update. The name may be api.SelfManagedFleet, here and below.
func (c *Client) Update(ctx context.Context, name api.FleetName) (api.Update, error) {
	return c.t.Get[api.Update](ctx, item("fleets", name)+"/update")
}

// StartUpdate starts a rolling update.
func (c *Client) StartUpdate(ctx context.Context, name api.FleetName, request api.UpdateRequest) (api.Update, error) {
	return c.t.Call[api.Update](ctx, http.MethodPost, item("fleets", name)+"/update", request)
}

// OrderUpdate pauses, resumes, rolls back or cancels an update.
func (c *Client) OrderUpdate(ctx context.Context, name api.FleetName, order api.UpdateOrder) (api.Update, error) {
	return c.t.Call[api.Update](ctx, http.MethodPost, item("fleets", name)+"/update/"+url.PathEscape(string(order)), struct{}{})
}
