package client

import (
	"context"
	"net/url"

	"drover.dev/drover/pkg/api"
)

// WhyPod says what was bought for a pod, or why nothing was.
func (c *Client) WhyPod(ctx context.Context, namespace, name string) (api.PodExplanation, error) {
	return c.t.Get[api.PodExplanation](ctx, item("why/pods/"+url.PathEscape(namespace), name))
}

// WhyMachine says why a machine is kept, and when it will go.
func (c *Client) WhyMachine(ctx context.Context, name api.MachineName) (api.MachineVerdict, error) {
	return c.t.Get[api.MachineVerdict](ctx, item("machines", name)+"/why")
}
