package client

import (
	"context"
	"net/url"
	"strconv"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// Top returns the latest figures of every machine, or with pods, of every pod.
func (c *Client) Top(ctx context.Context, pods bool) ([]api.Reading, error) {
	return transport.Get[[]api.Reading](ctx, c.t, "/v1/top?pods="+strconv.FormatBool(pods))
}

// History returns the chart data of a machine, or of a pod on it.
func (c *Client) History(ctx context.Context, machine api.MachineName, pod api.PodName, period api.Duration) (api.History, error) {
	query := url.Values{"pod": {string(pod)}, "period": {period.String()}}
	return transport.Get[api.History](ctx, c.t, item("machines", machine)+"/metrics?"+query.Encode())
}
