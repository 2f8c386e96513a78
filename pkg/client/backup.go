package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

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
