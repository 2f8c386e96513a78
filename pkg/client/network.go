package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// Network lists the machines on the overlay by name, with their paths.
func (c *Client) Network(ctx context.Context) ([]api.MachineNetwork, error) {
	return c.t.Get[[]api.MachineNetwork](ctx, "/v1/network")
}

// MachineNetwork returns one machine's place on the overlay.
func (c *Client) MachineNetwork(ctx context.Context, name api.MachineName) (api.MachineNetwork, error) {
	return c.t.Get[api.MachineNetwork](ctx, item("network", name))
}

// SetEndpoint says at which address and UDP port a machine takes packets from anywhere. With "" Drover finds out.
func (c *Client) SetEndpoint(ctx context.Context, name api.MachineName, endpoint string) (api.MachineNetwork, error) {
	return c.t.Call[api.MachineNetwork](ctx, http.MethodPut, item("network", name)+"/endpoint", api.EndpointChoice{Endpoint: endpoint})
}

// RotateWireGuardKey asks a machine to replace its key, and does not wait for that.
func (c *Client) RotateWireGuardKey(ctx context.Context, name api.MachineName) (api.MachineNetwork, error) {
	return c.t.Call[api.MachineNetwork](ctx, http.MethodPost, item("network", name)+"/rotate-key", transport.None{})
}
