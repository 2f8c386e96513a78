package client

import (
	"context"
	"strconv"

	"drover.dev/drover/pkg/api"
)

// Top returns the latest figures of every machine, or with pods, of every pod.
func (c *Client) Top(ctx context.Context, pods bool) ([]api.Reading, error) {
	return c.t.Get[[]api.Reading](ctx, "/v1/top?pods="+strconv.FormatBool(pods))
}
