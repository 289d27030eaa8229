package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/action"
	actionschema "github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	dataschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	ephemeralschema "github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// lookup is the data source twin_lookup. It gives the stamps of the objects that it can find.
type lookup struct{ *twin }

func (lookup) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "twin_lookup"
}

func (lookup) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.Attributes = map[string]dataschema.Attribute{
		"ids":   dataschema.ListAttribute{Required: true, ElementType: types.StringType},
		"stamp": dataschema.StringAttribute{Computed: true},
	}
}

func (l lookup) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var ids []string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("ids"), &ids)...)
	stamp := "found"
	for _, id := range ids {
		o, found := l.find(id, &resp.Diagnostics)
		if found {
			stamp += " " + modelOf(o).Stamp.ValueString()
		}
	}
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("stamp"), stamp)...)
}

// token is the ephemeral resource twin_token.
type token struct{}

func (token) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "twin_token"
}

func (token) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema.Attributes = map[string]ephemeralschema.Attribute{
		"subject": ephemeralschema.StringAttribute{Required: true},
		"value":   ephemeralschema.StringAttribute{Computed: true},
	}
}

func (token) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var subject string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("subject"), &subject)...)
	resp.Diagnostics.Append(resp.Result.SetAttribute(ctx, path.Root("value"), "token-for-"+subject)...)
}

// announce is the action twin_announce, which writes its text to the log.
type announce struct{ *twin }

func (announce) Metadata(_ context.Context, _ action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = "twin_announce"
}

func (announce) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema.Attributes = map[string]actionschema.Attribute{"text": actionschema.StringAttribute{Required: true}}
}

func (a announce) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	var text string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("text"), &text)...)
	report(a.cloud.Log("announce", text, a.writer), &resp.Diagnostics)
}
