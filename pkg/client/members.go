package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
)

// Members lists the coordinators.
func (c *Client) Members(ctx context.Context) ([]api.Member, error) {
	return c.t.Get[[]api.Member](ctx, "/v1/members")
}

// RemoveMember takes a coordinator out of the group.
func (c *Client) RemoveMember(ctx context.Context, id api.MemberID) (api.Member, error) {
	return c.remove[api.Member](ctx, item("members", id))
}

// TransferLeadership hands the leadership to a member, or with "" to any other.
func (c *Client) TransferLeadership(ctx context.Context, to api.MemberID) (api.Member, error) {
	return c.t.Call[api.Member](ctx, http.MethodPut, "/v1/leader", api.Transfer{To: to})
}
