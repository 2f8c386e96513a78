package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"drover.dev/drover/pkg/api"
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
