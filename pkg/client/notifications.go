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
	return transport.Get[[]api.Notification](ctx, c.t, fmt.Sprintf("/v1/notifications?unread=%t", onlyUnread))
}

// MarkNotifications sets the read state of notifications, and returns them.
func (c *Client) MarkNotifications(ctx context.Context, request api.MarkRead) ([]api.Notification, error) {
	return transport.Call[[]api.Notification](ctx, c.t, http.MethodPost, "/v1/notifications/read", request)
}

// Channels lists where notifications are sent.
func (c *Client) Channels(ctx context.Context) ([]api.Channel, error) {
	return transport.Get[[]api.Channel](ctx, c.t, "/v1/channels")
}

// PutChannel adds or replaces a channel.
func (c *Client) PutChannel(ctx context.Context, channel api.Channel) (api.Channel, error) {
	return transport.Call[api.Channel](ctx, c.t, http.MethodPut, item("channels", channel.Name), channel)
}

// TestChannel sends a test through a channel.
func (c *Client) TestChannel(ctx context.Context, name api.ChannelName) (api.Channel, error) {
	return transport.Call[api.Channel](ctx, c.t, http.MethodPost, item("channels", name)+"/test", transport.None{})
}

// DeleteChannel deletes a channel.
func (c *Client) DeleteChannel(ctx context.Context, name api.ChannelName) (api.Channel, error) {
	return remove[api.Channel](ctx, c, item("channels", name))
}
