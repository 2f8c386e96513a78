package main

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/boolplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/bootscript"
)

// terms are what a joining machine becomes. They cannot change afterwards.
type terms struct {
	Region               types.String      `tfsdk:"region"`
	Zone                 types.String      `tfsdk:"zone"`
	Labels               map[string]string `tfsdk:"labels"`
	InstallNVIDIADrivers types.Bool        `tfsdk:"install_nvidia_drivers"`
}

func fixed(description string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, Description: description, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()}}
}

func computed(description string, sensitive bool) schema.StringAttribute {
	return schema.StringAttribute{
		Computed: true, Sensitive: sensitive, Description: description, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
	}
}

func withTerms(attributes map[string]schema.Attribute) map[string]schema.Attribute {
	attributes["region"], attributes["zone"] = fixed("The node's region label."), fixed("The node's zone label.")
	attributes["labels"] = schema.MapAttribute{ElementType: types.StringType, Optional: true, PlanModifiers: []planmodifier.Map{mapplanmodifier.RequiresReplace()}}
	attributes["install_nvidia_drivers"] = schema.BoolAttribute{Optional: true, PlanModifiers: []planmodifier.Bool{boolplanmodifier.RequiresReplace()}}
	return attributes
}

func (t terms) spec(name types.String) api.JoinTokenSpec {
	return api.JoinTokenSpec{
		Name: api.MachineName(name.ValueString()), Region: api.Region(t.Region.ValueString()), Zone: api.Zone(t.Zone.ValueString()),
		Labels: t.Labels, InstallNVIDIADrivers: t.InstallNVIDIADrivers.ValueBool(),
	}
}

// refresh takes over what the coordinator says. An empty map and a false stay as they were written.
func (t *terms) refresh(from api.JoinTokenSpec) {
	t.Region, t.Zone = optional(from.Region), optional(from.Zone)
	if len(from.Labels)+len(t.Labels) > 0 {
		t.Labels = from.Labels
	}
	if from.InstallNVIDIADrivers {
		t.InstallNVIDIADrivers = types.BoolValue(true)
	}
}

type joinToken struct{ base }

type joinTokenModel struct {
	terms
	Name      types.String `tfsdk:"name"`
	TTL       types.String `tfsdk:"ttl"`
	ID        types.String `tfsdk:"id"`
	Expires   types.String `tfsdk:"expires"`
	Machine   types.String `tfsdk:"machine"`
	Token     types.String `tfsdk:"token"`
	CloudInit types.String `tfsdk:"cloud_init"`
}

func (*joinToken) Schema(_ context.Context, _ resource.SchemaRequest, out *resource.SchemaResponse) {
	out.Schema = schema.Schema{Description: "Lets one server of any provider join.", Attributes: withTerms(map[string]schema.Attribute{
		"name": fixed("The node's name. Default: the host's own."), "ttl": fixed("How long the token is valid. Default 1h."),
		"id": computed("", false), "expires": computed("", false), "machine": computed("The machine that has joined with it, if any.", false),
		"token": computed("", true), "cloud_init": computed("User data that installs the agent and joins.", true),
	})}
}

func (r *joinToken) Create(ctx context.Context, in resource.CreateRequest, out *resource.CreateResponse) {
	m, ok := load[joinTokenModel](ctx, in.Plan, &out.Diagnostics)
	spec := m.spec(m.Name)
	if !m.TTL.IsNull() {
		spec.TTL = new(api.Duration)
		if spec.TTL.UnmarshalText([]byte(m.TTL.ValueString())) != nil {
			out.Diagnostics.AddError("ttl is not a duration", "Write one such as 30m, 2h or 7d.")
			return
		}
	}
	if !ok {
		return
	}
	invitation, err := r.client.CreateJoinToken(ctx, spec)
	if failed(&out.Diagnostics, "Cannot create the join token", err) {
		return
	}
	m.ID, m.Expires, m.Machine = optional(invitation.ID), optional(invitation.Expires.Format(time.RFC3339)), types.StringValue("")
	m.Token, m.CloudInit = optional(invitation.Token), optional(bootscript.For(invitation))
	out.Diagnostics.Append(out.State.Set(ctx, m)...)
}

func (r *joinToken) Read(ctx context.Context, in resource.ReadRequest, out *resource.ReadResponse) {
	m, _ := load[joinTokenModel](ctx, in.State, &out.Diagnostics)
	tokens, err := r.client.JoinTokens(ctx)
	if failed(&out.Diagnostics, "Cannot read the join token", err) {
		return
	}
	if i := slices.IndexFunc(tokens, func(t api.JoinToken) bool { return string(t.ID) == m.ID.ValueString() }); i >= 0 {
		m.refresh(tokens[i].JoinTokenSpec)
		m.Name, m.Machine, m.Expires = optional(tokens[i].Name), types.StringValue(string(tokens[i].Machine)), optional(tokens[i].Expires.Format(time.RFC3339))
		out.Diagnostics.Append(out.State.Set(ctx, m)...)
		return
	}
	// A token that has run out stays: a new one would change the user data, and so replace a server that has joined.
	expires, err := time.Parse(time.RFC3339, m.Expires.ValueString())
	if revoked := m.Machine.ValueString() == "" && time.Now().Before(expires); revoked || err != nil {
		out.State.RemoveResource(ctx)
	}
}

// Update is never called, as every change replaces the token.
func (*joinToken) Update(context.Context, resource.UpdateRequest, *resource.UpdateResponse) {}

func (r *joinToken) Delete(ctx context.Context, in resource.DeleteRequest, out *resource.DeleteResponse) {
	if m, ok := load[joinTokenModel](ctx, in.State, &out.Diagnostics); ok {
		if _, err := r.client.RevokeJoinToken(ctx, api.JoinTokenID(m.ID.ValueString())); api.StatusOf(err) != http.StatusNotFound {
			failed(&out.Diagnostics, "Cannot revoke the join token", err)
		}
	}
}
