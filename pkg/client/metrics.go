package client

import (
	"context"
	"strconv"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// Top returns the latest figures of every machine, or with pods, of every pod.
func (c *Client) Top(ctx context.Context, pods bool) ([]api.Reading, error) {
	return transport.Get[[]api.Reading](ctx, c.t, "/v1/top?pods="+strconv.FormatBool(pods))
}
