package client

import (
	"context"
	"net/url"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// WhyPod says what was bought for a pod, or why nothing was.
func (c *Client) WhyPod(ctx context.Context, namespace, name string) (api.PodExplanation, error) {
	return transport.Get[api.PodExplanation](ctx, c.t, item("why/pods/"+url.PathEscape(namespace), name))
}

// WhyMachine says why a machine is kept, and when it will go.
func (c *Client) WhyMachine(ctx context.Context, name api.MachineName) (api.MachineVerdict, error) {
	return transport.Get[api.MachineVerdict](ctx, c.t, item("machines", name)+"/why")
}
