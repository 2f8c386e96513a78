package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// Fleets lists the Fleets by name.
func (c *Client) Fleets(ctx context.Context) ([]api.Fleet, error) {
	return c.t.Get[[]api.Fleet](ctx, "/v1/fleets")
}

// Fleet returns one Fleet.
func (c *Client) Fleet(ctx context.Context, name api.FleetName) (api.Fleet, error) {
	return c.t.Get[api.Fleet](ctx, item("fleets", name))
}

// ApplyFleet creates or replaces a Fleet.
func (c *Client) ApplyFleet(ctx context.Context, f api.Fleet) (api.Fleet, error) {
	return c.t.Call[api.Fleet](ctx, http.MethodPut, item("fleets", f.Metadata.Name), f)
}

// CheckFleet refuses what ApplyFleet would refuse, and stores nothing.
func (c *Client) CheckFleet(ctx context.Context, f api.Fleet) (api.Fleet, error) {
	return c.t.Call[api.Fleet](ctx, http.MethodPut, item("fleets", f.Metadata.Name)+"?dryRun=true", f)
}

// DeleteFleet starts deleting a Fleet and its machines.
func (c *Client) DeleteFleet(ctx context.Context, name api.FleetName) (api.Fleet, error) {
	return c.remove[api.Fleet](ctx, item("fleets", name))
}

// DeleteFleetAndLocalData is DeleteFleet with consent to the loss of local PersistentVolumes.
func (c *Client) DeleteFleetAndLocalData(ctx context.Context, name api.FleetName) (api.Fleet, error) {
	return c.remove[api.Fleet](ctx, item("fleets", name)+"?deleteLocalData=true")
}

// FleetLoss returns what deleting a Fleet would destroy.
func (c *Client) FleetLoss(ctx context.Context, name api.FleetName) (api.FleetLoss, error) {
	return c.t.Get[api.FleetLoss](ctx, item("fleets", name)+"/loss")
}

func pauseVerb(paused bool) string {
	if paused {
		return "/pause"
	}
	return "/resume"
}

// SetPaused pauses or resumes autoscaling for a Fleet.
func (c *Client) SetPaused(ctx context.Context, name api.FleetName, paused bool) (api.Fleet, error) {
	return c.t.Call[api.Fleet](ctx, http.MethodPost, item("fleets", name)+pauseVerb(paused), transport.None{})
}

// SetAllPaused pauses or resumes autoscaling for all Fleets.
func (c *Client) SetAllPaused(ctx context.Context, paused bool) ([]api.Fleet, error) {
	return c.t.Call[[]api.Fleet](ctx, http.MethodPost, "/v1"+pauseVerb(paused), transport.None{})
}
