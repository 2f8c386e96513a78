package client

import (
	"bufio"
	"context"
	"net/http"
	"time"

	"drover.dev/drover/pkg/api"
)

// Watch calls changed at once and then whenever something may have changed, until it returns true or an error. It
// rides out a coordinator's restart.
func (c *Client) Watch(ctx context.Context, changed func() (done bool, err error)) error {
	if done, err := changed(); done || err != nil {
		return err
	}
	for {
		done, err := c.follow(ctx, changed)
		if done || api.Permanent(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

func (c *Client) follow(ctx context.Context, changed func() (bool, error)) (bool, error) {
	stream, err := c.t.Open(ctx, http.MethodGet, "/v1/changes", nil)
	if err != nil {
		return false, err
	}
	defer stream.Close()
	lines := bufio.NewScanner(stream)
	for lines.Scan() {
		// An empty line ends a server-sent event.
		if lines.Text() != "" {
			continue
		}
		if done, err := changed(); done || err != nil {
			return done, err
		}
	}
	return false, lines.Err()
}
