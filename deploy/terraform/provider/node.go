package main

import (
	"context"
	"net/http"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"drover.dev/drover/pkg/api"
)

type node struct{ base }

type nodeModel struct {
	terms
	Host             types.String `tfsdk:"host"`
	SSHPort          types.Int32  `tfsdk:"ssh_port"`
	SSHUsername      types.String `tfsdk:"ssh_username"`
	SSHKey           types.String `tfsdk:"ssh_key"`
	AcceptNewHostKey types.Bool   `tfsdk:"accept_new_host_key"`
	Name             types.String `tfsdk:"name"`
	OverlayIP        types.String `tfsdk:"overlay_ip"`
}

func (*node) Schema(_ context.Context, _ resource.SchemaRequest, out *resource.SchemaResponse) {
	// An imported node has no host in its state yet, and learning it changes nothing.
	const why = "Another host is another node."
	otherHost := stringplanmodifier.RequiresReplaceIf(func(_ context.Context, in planmodifier.StringRequest, out *stringplanmodifier.RequiresReplaceIfFuncResponse) {
		out.RequiresReplace = !in.StateValue.IsNull()
	}, why, why)
	out.Schema = schema.Schema{Description: "A server of your own, joined over SSH.", Attributes: withTerms(map[string]schema.Attribute{
		"host":                schema.StringAttribute{Required: true, PlanModifiers: []planmodifier.String{otherHost}},
		"ssh_port":            schema.Int32Attribute{Optional: true},
		"ssh_username":        schema.StringAttribute{Optional: true, Description: "Root, or a user with sudo. Default: from ~/.ssh/config."},
		"ssh_key":             schema.StringAttribute{Optional: true, Sensitive: true, Description: "A private key, or the path of one. Default: ssh-agent and ~/.ssh."},
		"accept_new_host_key": schema.BoolAttribute{Optional: true, Description: "Trust a host that known_hosts does not list, and add it there."},
		"overlay_ip":          computed("", false),
		"name": schema.StringAttribute{
			Optional: true, Computed: true, Description: "The node's name. Default: the host's own.",
			PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown(), stringplanmodifier.RequiresReplace()},
		},
	})}
}

func (r *node) Create(ctx context.Context, in resource.CreateRequest, out *resource.CreateResponse) {
	m, ok := load[nodeModel](ctx, in.Plan, &out.Diagnostics)
	if !ok {
		return
	}
	machine, err := r.join(ctx, m)
	failed(&out.Diagnostics, "Cannot add the node", err)
	// A machine that enrolled and then failed is recorded too, so that a destroy removes it.
	if machine.ID != "" {
		m.Name, m.OverlayIP = optional(machine.Name), optional(machine.OverlayIP.String())
		out.Diagnostics.Append(out.State.Set(ctx, m)...)
	}
}

func (r *node) Read(ctx context.Context, in resource.ReadRequest, out *resource.ReadResponse) {
	m, ok := load[nodeModel](ctx, in.State, &out.Diagnostics)
	if !ok {
		return
	}
	machine, err := r.client.Machine(ctx, api.MachineName(m.Name.ValueString()))
	switch {
	case api.StatusOf(err) == http.StatusNotFound || machine.Phase.Gone():
		out.State.RemoveResource(ctx)
	case failed(&out.Diagnostics, "Cannot read the node", err):
	case !machine.SelfManaged():
		out.Diagnostics.AddError("Not a self-managed node", "Machine "+string(machine.Name)+" belongs to a Fleet: manage that with drover_fleet.")
	default:
		m.refresh(api.JoinTokenSpec{Region: machine.Region, Zone: machine.Zone, Marks: machine.Template.Marks})
		m.OverlayIP = optional(machine.OverlayIP.String())
		out.Diagnostics.Append(out.State.Set(ctx, m)...)
	}
}

// Update only records new SSH settings, which a node that has joined no longer needs.
func (*node) Update(_ context.Context, in resource.UpdateRequest, out *resource.UpdateResponse) {
	out.State.Raw = in.Plan.Raw
}

func (r *node) Delete(ctx context.Context, in resource.DeleteRequest, out *resource.DeleteResponse) {
	m, ok := load[nodeModel](ctx, in.State, &out.Diagnostics)
	if !ok {
		return
	}
	name := api.MachineName(m.Name.ValueString())
	_, err := r.client.DeleteMachine(ctx, name)
	if err == nil {
		err = r.client.Watch(ctx, func() (bool, error) {
			machine, err := r.client.Machine(ctx, name)
			return machine.Phase.Gone(), err
		})
	}
	if api.StatusOf(err) != http.StatusNotFound {
		failed(&out.Diagnostics, "Cannot delete the node", err)
	}
}
