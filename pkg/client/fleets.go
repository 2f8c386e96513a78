package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// Fleets lists the Fleets by name.
func (c *Client) Fleets(ctx context.Context) ([]api.Fleet, error) {
	return transport.Get[[]api.Fleet](ctx, c.t, "/v1/fleets")
}

// Fleet returns one Fleet.
func (c *Client) Fleet(ctx context.Context, name api.FleetName) (api.Fleet, error) {
	return transport.Get[api.Fleet](ctx, c.t, item("fleets", name))
}

// ApplyFleet creates or replaces a Fleet.
func (c *Client) ApplyFleet(ctx context.Context, f api.Fleet) (api.Fleet, error) {
	return transport.Call[api.Fleet](ctx, c.t, http.MethodPut, item("fleets", f.Metadata.Name), f)
}

// CheckFleet refuses what ApplyFleet would refuse, and stores nothing.
func (c *Client) CheckFleet(ctx context.Context, f api.Fleet) (api.Fleet, error) {
	return transport.Call[api.Fleet](ctx, c.t, http.MethodPut, item("fleets", f.Metadata.Name)+"?dryRun=true", f)
}

// DeleteFleet starts deleting a Fleet and its machines.
func (c *Client) DeleteFleet(ctx context.Context, name api.FleetName) (api.Fleet, error) {
	return remove[api.Fleet](ctx, c, item("fleets", name))
}
