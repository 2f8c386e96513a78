package client

import (
	"context"
	"fmt"
	"net/http"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// Notifications lists the notifications, newest first.
func (c *Client) Notifications(ctx context.Context, onlyUnread bool) ([]api.Notification, error) {
	return c.t.Get[[]api.Notification](ctx, fmt.Sprintf("/v1/notifications?unread=%t", onlyUnread))
}

// MarkNotifications sets the read state of notifications, and returns them.
func (c *Client) MarkNotifications(ctx context.Context, request api.MarkRead) ([]api.Notification, error) {
	return c.t.Call[[]api.Notification](ctx, http.MethodPost, "/v1/notifications/read", request)
}

// Channels lists where notifications are sent.
func (c *Client) Channels(ctx context.Context) ([]api.Channel, error) {
	return c.t.Get[[]api.Channel](ctx, "/v1/channels")
}

// PutChannel adds or replaces a channel.
func (c *Client) PutChannel(ctx context.Context, channel api.Channel) (api.Channel, error) {
	return c.t.Call[api.Channel](ctx, http.MethodPut, item("channels", channel.Name), channel)
}

// TestChannel sends a test through a channel.
func (c *Client) TestChannel(ctx context.Context, name api.ChannelName) (api.Channel, error) {
	return c.t.Call[api.Channel](ctx, http.MethodPost, item("channels", name)+"/test", transport.None{})
}

// DeleteChannel deletes a channel.
func (c *Client) DeleteChannel(ctx context.Context, name api.ChannelName) (api.Channel, error) {
	return c.remove[api.Channel](ctx, item("channels", name))
}
