package client

import (
	"context"
	"net/url"
	"strconv"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// MachineFilter narrows a list of machines.
type MachineFilter struct {
	Fleet api.FleetName
	// All includes machines that were deleted lately.
	All bool
}

// Machines lists machines by name.
func (c *Client) Machines(ctx context.Context, filter MachineFilter) ([]api.Machine, error) {
	query := url.Values{"fleet": {string(filter.Fleet)}, "all": {strconv.FormatBool(filter.All)}}
	return transport.Get[[]api.Machine](ctx, c.t, "/v1/machines?"+query.Encode())
}

// Machine returns one machine.
func (c *Client) Machine(ctx context.Context, name api.MachineName) (api.Machine, error) {
	return transport.Get[api.Machine](ctx, c.t, item("machines", name))
}

// DeleteMachine starts draining and deleting a machine.
func (c *Client) DeleteMachine(ctx context.Context, name api.MachineName) (api.Machine, error) {
	return remove[api.Machine](ctx, c, item("machines", name))
}
