package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
)

// Strays lists the machines that a restore has left without a record.
func (c *Client) Strays(ctx context.Context) ([]api.Stray, error) {
	return c.t.Get[[]api.Stray](ctx, "/v1/strays")
}

// AdoptStrays takes all of the strays back as machines, or none.
func (c *Client) AdoptStrays(ctx context.Context, ids []api.MachineID) ([]api.Stray, error) {
	return c.t.Call[[]api.Stray](ctx, http.MethodPost, "/v1/strays/adopt", api.Adoption{IDs: ids})
}

// DeleteStray deletes a stray's server, snapshots and Node.
func (c *Client) DeleteStray(ctx context.Context, id api.MachineID) (api.Stray, error) {
	return c.remove[api.Stray](ctx, item("strays", id))
}
