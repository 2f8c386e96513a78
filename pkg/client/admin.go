package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// WhoAmI describes the client's own token.
func (c *Client) WhoAmI(ctx context.Context) (api.AccessToken, error) {
	return transport.Get[api.AccessToken](ctx, c.t, "/v1/whoami")
}

// AccessTokens lists the operators' tokens by name.
func (c *Client) AccessTokens(ctx context.Context) ([]api.AccessToken, error) {
	return transport.Get[[]api.AccessToken](ctx, c.t, "/v1/access-tokens")
}

// CreateAccessToken makes a token for an operator.
func (c *Client) CreateAccessToken(ctx context.Context, spec api.AccessTokenSpec) (api.IssuedToken, error) {
	return transport.Call[api.IssuedToken](ctx, c.t, http.MethodPost, "/v1/access-tokens", spec)
}

// RevokeAccessToken ends a token and its sessions.
func (c *Client) RevokeAccessToken(ctx context.Context, name api.AccessTokenName) (api.AccessToken, error) {
	return remove[api.AccessToken](ctx, c, item("access-tokens", name))
}

// Audit lists the latest changes first, of one token or, with "", of all.
func (c *Client) Audit(ctx context.Context, of api.AccessTokenName, limit int) ([]api.AuditEntry, error) {
	query := url.Values{"token": {string(of)}, "limit": {strconv.Itoa(limit)}}
	return transport.Get[[]api.AuditEntry](ctx, c.t, "/v1/audit?"+query.Encode())
}

// Members lists the coordinators.
func (c *Client) Members(ctx context.Context) ([]api.Member, error) {
	return transport.Get[[]api.Member](ctx, c.t, "/v1/members")
}

// RemoveMember takes a coordinator out of the group.
func (c *Client) RemoveMember(ctx context.Context, id api.MemberID) (api.Member, error) {
	return remove[api.Member](ctx, c, item("members", id))
}

// TransferLeadership hands the leadership to a member, or with "" to any other.
func (c *Client) TransferLeadership(ctx context.Context, to api.MemberID) (api.Member, error) {
	return transport.Call[api.Member](ctx, c.t, http.MethodPut, "/v1/leader", api.Transfer{To: to})
}

// Backup returns every record as one sealed file.
func (c *Client) Backup(ctx context.Context) ([]byte, error) {
	reply, err := c.t.Open(ctx, http.MethodGet, "/v1/backup", nil)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	return io.ReadAll(reply)
}

// Restore puts a backup's Fleets, settings and accounts back.
func (c *Client) Restore(ctx context.Context, file []byte, dryRun bool) (done api.Restored, err error) {
	reply, err := c.t.Open(ctx, http.MethodPost, fmt.Sprint("/v1/restore?dryRun=", dryRun), file)
	if err != nil {
		return done, err
	}
	defer reply.Close()
	err = json.NewDecoder(reply).Decode(&done)
	return done, err
}

// Strays lists the machines that a restore has left without a record.
func (c *Client) Strays(ctx context.Context) ([]api.Stray, error) {
	return transport.Get[[]api.Stray](ctx, c.t, "/v1/strays")
}

// AdoptStrays takes all of the strays back as machines, or none.
func (c *Client) AdoptStrays(ctx context.Context, ids []api.MachineID) ([]api.Stray, error) {
	return transport.Call[[]api.Stray](ctx, c.t, http.MethodPost, "/v1/strays/adopt", api.Adoption{IDs: ids})
}

// DeleteStray deletes a stray's server, snapshots and Node.
func (c *Client) DeleteStray(ctx context.Context, id api.MachineID) (api.Stray, error) {
	return remove[api.Stray](ctx, c, item("strays", id))
}

// Authority reads the certificate authority.
func (c *Client) Authority(ctx context.Context) (api.Authority, error) {
	return transport.Get[api.Authority](ctx, c.t, "/v1/ca")
}

// StartRotation makes a new authority. The old one stays trusted until FinishRotation.
func (c *Client) StartRotation(ctx context.Context) (api.Authority, error) {
	return transport.Call[api.Authority](ctx, c.t, http.MethodPost, "/v1/ca/rotation", transport.None{})
}

// FinishRotation retires the old authority. A client that knows only that one can make no new connection after it.
func (c *Client) FinishRotation(ctx context.Context, force bool) (api.Authority, error) {
	return remove[api.Authority](ctx, c, fmt.Sprint("/v1/ca/rotation?force=", force))
}
