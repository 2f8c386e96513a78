package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"drover.dev/drover/pkg/api"
)

// MachineFilter narrows a list of machines.
type MachineFilter struct {
	Fleet api.FleetName
	// All includes machines that were deleted lately.
	All bool
}

// Machines lists machines by name.
func (c *Client) Machines(ctx context.Context, filter MachineFilter) ([]api.Machine, error) {
	query := url.Values{"fleet": {string(filter.Fleet)}, "all": {strconv.FormatBool(filter.All)}}
	return c.t.Get[[]api.Machine](ctx, "/v1/machines?"+query.Encode())
}

// Machine returns one machine.
func (c *Client) Machine(ctx context.Context, name api.MachineName) (api.Machine, error) {
	return c.t.Get[api.Machine](ctx, item("machines", name))
}

// DeleteMachine starts draining and deleting a machine. One that holds a local PersistentVolume is refused.
func (c *Client) DeleteMachine(ctx context.Context, name api.MachineName) (api.Machine, error) {
	return c.remove[api.Machine](ctx, item("machines", name))
}

// DeleteMachineAndData is DeleteMachine with consent to the loss of its local PersistentVolumes.
func (c *Client) DeleteMachineAndData(ctx context.Context, name api.MachineName) (api.Machine, error) {
	return c.remove[api.Machine](ctx, item("machines", name)+"?deleteLocalData=true")
}

func (c *Client) orderMachine(ctx context.Context, name api.MachineName, order string) (api.Machine, error) {
	return c.t.Call[api.Machine](ctx, http.MethodPost, item("machines", name)+"/"+order, struct{}{})
}

// RecreateMachine starts replacing a machine by a new one. One that holds a local PersistentVolume is refused.
func (c *Client) RecreateMachine(ctx context.Context, name api.MachineName) (api.Machine, error) {
	return c.orderMachine(ctx, name, "recreate")
}

// RecreateMachineWithoutData is RecreateMachine with consent to the loss of its local PersistentVolumes.
func (c *Client) RecreateMachineWithoutData(ctx context.Context, name api.MachineName) (api.Machine, error) {
	return c.orderMachine(ctx, name, "recreate?deleteLocalData=true")
}

// DrainMachine starts moving a machine's pods away. It stays cordoned until UncordonMachine.
func (c *Client) DrainMachine(ctx context.Context, name api.MachineName) (api.Machine, error) {
	return c.orderMachine(ctx, name, "drain")
}

// UncordonMachine returns a machine to service.
func (c *Client) UncordonMachine(ctx context.Context, name api.MachineName) (api.Machine, error) {
	return c.orderMachine(ctx, name, "uncordon")
}

// SuspendMachine starts draining a machine, keeping its disk as a snapshot and deleting its server.
func (c *Client) SuspendMachine(ctx context.Context, name api.MachineName) (api.Machine, error) {
	return c.orderMachine(ctx, name, "suspend")
}

// ResumeMachine starts bringing a suspended machine back, on a server of its own type unless another is given.
func (c *Client) ResumeMachine(ctx context.Context, name api.MachineName, as api.InstanceType) (api.Machine, error) {
	return c.orderMachine(ctx, name, "resume?"+url.Values{"instanceType": {string(as)}}.Encode())
}
