package notify

import (
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Register adds the operations on notifications and channels.
func (s *Service) Register(a huma.API) {
	type filter struct {
		Unread bool `query:"unread" doc:"Leave out those that have been read."`
	}
	rest.Handle(a, rest.Route{ID: "listNotifications", Method: http.MethodGet, Path: "/v1/notifications", Summary: "List the notifications, newest first"},
		func(_ context.Context, in *filter) ([]*api.Notification, error) {
			return slices.DeleteFunc(All(s.Store.State()), func(n *api.Notification) bool { return in.Unread && n.Read }), nil
		})

	rest.Handle(a, rest.Route{ID: "markNotifications", Method: http.MethodPost, Path: "/v1/notifications/read", Summary: "Mark notifications as read"},
		func(ctx context.Context, in *struct{ Body api.MarkRead }) (marked []*api.Notification, err error) {
			err = s.Store.Update(ctx, func(tx *store.Tx) error {
				marked, err = Mark(tx, in.Body)
				return err
			})
			return marked, err
		})

	rest.Handle(a, rest.Route{ID: "listChannels", Method: http.MethodGet, Path: "/v1/channels", Summary: "List where notifications are sent"},
		func(context.Context, *rest.None) ([]api.Channel, error) { return s.Channels(), nil })

	type put struct {
		Name api.ChannelName `path:"name"`
		Body api.Channel
	}
	rest.Handle(a, rest.Route{ID: "putChannel", Method: http.MethodPut, Path: "/v1/channels/{name}", Summary: "Add or replace a channel"},
		func(ctx context.Context, in *put) (api.Channel, error) {
			in.Body.Name = in.Name
			return s.PutChannel(ctx, in.Body)
		})

	type path struct {
		Name api.ChannelName `path:"name"`
	}
	rest.Handle(a, rest.Route{ID: "testChannel", Method: http.MethodPost, Path: "/v1/channels/{name}/test", Summary: "Send a test through a channel"},
		func(ctx context.Context, in *path) (api.Channel, error) { return s.TestChannel(ctx, in.Name) })

	rest.Handle(a, rest.Route{ID: "deleteChannel", Method: http.MethodDelete, Path: "/v1/channels/{name}", Summary: "Delete a channel"},
		func(ctx context.Context, in *path) (api.Channel, error) { return s.DeleteChannel(ctx, in.Name) })
}
