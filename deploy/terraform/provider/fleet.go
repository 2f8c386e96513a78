package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"drover.dev/drover/pkg/api"
)

type fleet struct{ base }

// fleetModel takes the spec as JSON, so that the provider has every setting of a Fleet without a second schema.
type fleetModel struct {
	Name            types.String `tfsdk:"name"`
	Spec            types.String `tfsdk:"spec"`
	DeleteLocalData types.Bool   `tfsdk:"delete_local_data"`
}

func (*fleet) Schema(_ context.Context, _ resource.SchemaRequest, out *resource.SchemaResponse) {
	out.Schema = schema.Schema{Description: "What may be bought, and how it is set up.", Attributes: map[string]schema.Attribute{
		"name":              schema.StringAttribute{Required: true, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()}},
		"spec":              schema.StringAttribute{Required: true, Description: "The Fleet's spec, through jsonencode()."},
		"delete_local_data": schema.BoolAttribute{Optional: true, Description: "Let a destroy go ahead although machines hold local PersistentVolumes."},
	}}
}

// fleet returns the Fleet that the model describes, with its defaults.
func (m fleetModel) fleet() (api.Fleet, error) {
	var f api.Fleet
	document := fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"spec":%s}`, api.Version, api.KindFleet, m.Spec.ValueString())
	if err := api.Decode(document, &f); err != nil {
		return f, err
	}
	f.Metadata.Name = api.FleetName(m.Name.ValueString())
	f.Default()
	return f, f.Validate()
}

func (*fleet) ValidateConfig(ctx context.Context, in resource.ValidateConfigRequest, out *resource.ValidateConfigResponse) {
	if m, ok := load[fleetModel](ctx, in.Config, &out.Diagnostics); ok && !m.Name.IsUnknown() && !m.Spec.IsUnknown() {
		_, err := m.fleet()
		failed(&out.Diagnostics, "The Fleet is not valid", err)
	}
}

func (r *fleet) apply(ctx context.Context, m fleetModel, state *tfsdk.State, diagnostics *diag.Diagnostics) {
	f, err := m.fleet()
	if err == nil {
		_, err = r.client.ApplyFleet(ctx, f)
	}
	if !failed(diagnostics, "Cannot apply the Fleet", err) {
		diagnostics.Append(state.Set(ctx, m)...)
	}
}

func (r *fleet) Create(ctx context.Context, in resource.CreateRequest, out *resource.CreateResponse) {
	m, ok := load[fleetModel](ctx, in.Plan, &out.Diagnostics)
	if !ok {
		return
	}
	_, err := r.client.Fleet(ctx, api.FleetName(m.Name.ValueString()))
	if err == nil {
		err = errors.New("a Fleet has this name already: import it, or choose another name")
	}
	if api.StatusOf(err) == http.StatusNotFound || !failed(&out.Diagnostics, "Cannot create the Fleet", err) {
		r.apply(ctx, m, &out.State, &out.Diagnostics)
	}
}

func (r *fleet) Update(ctx context.Context, in resource.UpdateRequest, out *resource.UpdateResponse) {
	if m, ok := load[fleetModel](ctx, in.Plan, &out.Diagnostics); ok {
		r.apply(ctx, m, &out.State, &out.Diagnostics)
	}
}

func (r *fleet) Read(ctx context.Context, in resource.ReadRequest, out *resource.ReadResponse) {
	m, ok := load[fleetModel](ctx, in.State, &out.Diagnostics)
	if !ok {
		return
	}
	stored, err := r.client.Fleet(ctx, api.FleetName(m.Name.ValueString()))
	if api.StatusOf(err) == http.StatusNotFound {
		out.State.RemoveResource(ctx)
		return
	}
	if failed(&out.Diagnostics, "Cannot read the Fleet", err) {
		return
	}
	// The text stays as it was written while it means the same, so that defaults never show up as a change.
	known, _ := m.fleet() // after an import there is none, which differs
	have, haveErr := json.Marshal(stored.Spec)
	want, wantErr := json.Marshal(known.Spec)
	if !failed(&out.Diagnostics, "Cannot compare the Fleet", errors.Join(haveErr, wantErr)) && !bytes.Equal(have, want) {
		m.Spec = types.StringValue(string(have))
		out.Diagnostics.Append(out.State.Set(ctx, m)...)
	}
}

func (r *fleet) Delete(ctx context.Context, in resource.DeleteRequest, out *resource.DeleteResponse) {
	m, ok := load[fleetModel](ctx, in.State, &out.Diagnostics)
	if !ok {
		return
	}
	name := api.FleetName(m.Name.ValueString())
	remove := r.client.DeleteFleet
	if m.DeleteLocalData.ValueBool() {
		remove = r.client.DeleteFleetAndLocalData
	}
	_, err := remove(ctx, name)
	if err == nil {
		err = r.client.Watch(ctx, func() (bool, error) {
			_, err := r.client.Fleet(ctx, name)
			return false, err
		})
	}
	if api.StatusOf(err) != http.StatusNotFound {
		failed(&out.Diagnostics, "Cannot delete the Fleet", err)
	}
}
