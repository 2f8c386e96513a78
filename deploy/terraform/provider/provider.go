package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"drover.dev/drover/pkg/client"
	"drover.dev/drover/pkg/version"
)

type drover struct{}

func (drover) Metadata(_ context.Context, _ provider.MetadataRequest, out *provider.MetadataResponse) {
	out.TypeName, out.Version = "drover", version.Version
}

func (drover) Schema(_ context.Context, _ provider.SchemaRequest, out *provider.SchemaResponse) {
	out.Schema = schema.Schema{
		Description: "Without these three, the provider reads the CLI's environment variables or configuration file.",
		Attributes: map[string]schema.Attribute{
			"servers": schema.ListAttribute{ElementType: types.StringType, Optional: true, Description: "The coordinators' URLs."},
			"token":   schema.StringAttribute{Optional: true, Sensitive: true, Description: "An administrator's access token."},
			"ca":      schema.StringAttribute{Optional: true, Description: "The coordinator's CA in PEM."},
		},
	}
}

func (drover) Configure(ctx context.Context, in provider.ConfigureRequest, out *provider.ConfigureResponse) {
	var given struct {
		Servers []string `tfsdk:"servers"`
		Token   *string  `tfsdk:"token"`
		CA      *string  `tfsdk:"ca"`
	}
	if out.Diagnostics.Append(in.Config.Get(ctx, &given)...); out.Diagnostics.HasError() {
		return
	}
	cfg, err := client.LoadConfig()
	if given.Servers != nil {
		cfg.Servers = given.Servers
	}
	if given.Token != nil {
		cfg.Token = *given.Token
	}
	if given.CA != nil {
		cfg.CA = *given.CA
	}
	if len(cfg.Servers) > 0 && cfg.Token != "" && cfg.CA != "" {
		out.ResourceData, err = client.New(cfg)
	}
	failed(&out.Diagnostics, "Cannot configure the Drover provider", err)
}

func (drover) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return &fleet{base{name: "fleet", key: "name"}} },
		func() resource.Resource { return &joinToken{base{name: "join_token", key: "id"}} },
		func() resource.Resource { return &node{base{name: "self_managed_node", key: "name"}} },
	}
}

func (drover) DataSources(context.Context) []func() datasource.DataSource { return nil }

// base is what every resource has. key is the attribute that an import gives.
type base struct {
	name, key string
	client    *client.Client
}

func (b *base) Metadata(_ context.Context, in resource.MetadataRequest, out *resource.MetadataResponse) {
	out.TypeName = in.ProviderTypeName + "_" + b.name
}

func (b *base) Configure(_ context.Context, in resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	b.client, _ = in.ProviderData.(*client.Client) // absent while a configuration is only validated
}

func (b *base) ImportState(ctx context.Context, in resource.ImportStateRequest, out *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root(b.key), in, out)
}

// failed records an error, and reports whether there is any.
func failed(diagnostics *diag.Diagnostics, summary string, err error) bool {
	if err != nil {
		diagnostics.AddError(summary, err.Error())
	}
	return diagnostics.HasError()
}

// source is a plan or a state.
type source interface {
	Get(ctx context.Context, target any) diag.Diagnostics
}

func load[T any](ctx context.Context, from source, diagnostics *diag.Diagnostics) (model T, ok bool) {
	diagnostics.Append(from.Get(ctx, &model)...)
	return model, !diagnostics.HasError()
}

// optional is null for an empty value, as a setting that was left out is.
func optional[T ~string](value T) types.String {
	if value == "" {
		return types.StringNull()
	}
	return types.StringValue(string(value))
}
