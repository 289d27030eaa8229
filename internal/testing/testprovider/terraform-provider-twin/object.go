package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tfsafe/tfsafe/internal/testing/testcloud"
)

// object is a resource. A new value updates it, and a new generation replaces it.
type object struct {
	*twin
	typeName string
	// hasFixedName is set for the types that share their objects' IDs, as a type and its successor do.
	hasFixedName bool
}

type model struct {
	ID         types.String `tfsdk:"id"`
	Group      types.String `tfsdk:"group"`
	Key        types.String `tfsdk:"key"`
	Value      types.String `tfsdk:"value"`
	Data       types.Map    `tfsdk:"data"`
	Generation types.String `tfsdk:"generation"`
	Password   types.String `tfsdk:"password"`
	// Stamp changes with each write, and Secret is sensitive by the schema.
	Stamp  types.String `tfsdk:"stamp"`
	Secret types.String `tfsdk:"secret"`
}

func (m model) birth() string {
	birth, _, _ := strings.Cut(m.Stamp.ValueString(), "@")
	return birth
}

func modelOf(o testcloud.Object) model {
	group, key := testcloud.Name(o.ID)
	data, _ := types.MapValueFrom(context.Background(), types.StringType, o.Data) // Any map of strings fits.
	return model{
		ID:         types.StringValue(o.ID),
		Group:      types.StringValue(group),
		Key:        types.StringValue(key),
		Value:      types.StringValue(o.Value),
		Data:       data,
		Generation: types.StringValue(o.Generation),
		Stamp:      types.StringValue(o.Stamp()),
		Secret:     types.StringValue("key-of-" + o.ID),
	}
}

func (r object) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = r.typeName
}

func (r object) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = objectSchema(r.version)
}

func objectSchema(version int64) schema.Schema {
	replaces := []planmodifier.String{stringplanmodifier.RequiresReplace()}
	stays := []planmodifier.String{stringplanmodifier.UseStateForUnknown()}
	return schema.Schema{Version: version, Attributes: map[string]schema.Attribute{
		"id":         schema.StringAttribute{Computed: true, PlanModifiers: stays},
		"group":      schema.StringAttribute{Required: true, PlanModifiers: replaces},
		"key":        schema.StringAttribute{Required: true, PlanModifiers: replaces},
		"value":      schema.StringAttribute{Required: true},
		"data":       schema.MapAttribute{Optional: true, ElementType: types.StringType},
		"generation": schema.StringAttribute{Required: true, PlanModifiers: replaces},
		"password":   schema.StringAttribute{Optional: true, WriteOnly: true},
		"stamp":      schema.StringAttribute{Computed: true},
		"secret":     schema.StringAttribute{Computed: true, Sensitive: true, PlanModifiers: stays},
	}}
}

func (object) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema.Attributes = map[string]identityschema.Attribute{"id": identityschema.StringAttribute{RequiredForImport: true}}
}

// UpgradeState reads only the version before this one, so no upgrade can be left out.
func (r object) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	prior := objectSchema(r.version - 1)
	return map[int64]resource.StateUpgrader{prior.Version: {
		PriorSchema: &prior,
		StateUpgrader: func(_ context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
			resp.State.Raw = req.State.Raw
		},
	}}
}

func (r object) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	if r.fails(testcloud.BeforeCreate, m, &resp.Diagnostics) {
		return
	}
	group := m.Group.ValueString()
	key := m.Key.ValueString()
	r.take(testcloud.Create(group, key), &resp.State, &resp.Diagnostics, func() {
		if r.hasFixedName && !r.awaitName(testcloud.FixedName(group, key), &resp.Diagnostics) {
			return
		}
		birth, err := r.cloud.NewBirth(group, key)
		report(err, &resp.Diagnostics)
		o := testcloud.Object{Birth: birth, ID: birth}
		if r.hasFixedName {
			o.ID = testcloud.FixedName(group, key)
		}
		o = r.write(ctx, "create", o, m, req.Config, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, modelOf(o))...)
		resp.Diagnostics.Append(resp.Identity.SetAttribute(ctx, path.Root("id"), o.ID)...)
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, "made", fmt.Appendf(nil, "%q", o.ID))...)
	})
	r.fails(testcloud.AfterCreate, m, &resp.Diagnostics)
}

func (r object) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	resp.Diagnostics.Append(resp.Identity.SetAttribute(ctx, path.Root("id"), m.ID)...)
	o, found := r.find(m.ID.ValueString(), &resp.Diagnostics)
	if !found {
		resp.State.RemoveResource(ctx)
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, modelOf(o))...)
}

// Update goes past the cache, which would otherwise hold whatever the other instances had reached by then.
func (r object) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	objects, err := r.cloud.List(m.Group.ValueString())
	report(err, &resp.Diagnostics)
	o, found := objects[m.ID.ValueString()]
	if !found {
		resp.Diagnostics.AddError("Cannot update", "the object is gone")
		return
	}
	r.take(testcloud.Update(o.Birth), &resp.State, &resp.Diagnostics, func() {
		o = r.write(ctx, "update", o, m, req.Config, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, modelOf(o))...)
		resp.Diagnostics.Append(resp.Identity.SetAttribute(ctx, path.Root("id"), o.ID)...)
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, "revision", fmt.Append(nil, o.Revision))...)
	})
}

func (r object) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	if r.fails(testcloud.BeforeDelete, m, &resp.Diagnostics) {
		return
	}
	r.take(testcloud.Delete(m.birth()), &resp.State, &resp.Diagnostics, func() {
		report(r.cloud.Delete(m.ID.ValueString()), &resp.Diagnostics)
		report(r.cloud.Log("delete", m.ID.ValueString(), r.writer), &resp.Diagnostics)
	})
}

func (object) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("id"), req, resp)
}

// write stores the object as planned. The password is write-only, so only the configuration has it.
func (r object) write(ctx context.Context, verb string, o testcloud.Object, planned model, config tfsdk.Config, diagnostics *diag.Diagnostics) testcloud.Object {
	var password types.String
	diagnostics.Append(config.GetAttribute(ctx, path.Root("password"), &password)...)
	o.Password = password.ValueString()
	o.Value = planned.Value.ValueString()
	diagnostics.Append(planned.Data.ElementsAs(ctx, &o.Data, false)...)
	o.Generation = planned.Generation.ValueString()
	o.Writer = r.writer
	o.Revision++
	report(r.cloud.Put(o), diagnostics)
	report(r.cloud.Log(verb, o.ID, r.writer), diagnostics)
	return o
}

func (r object) fails(failure testcloud.Failure, m model, diagnostics *diag.Diagnostics) bool {
	fails := r.cloud.Fails(failure, m.Group.ValueString(), m.Key.ValueString())
	if fails {
		diagnostics.AddError("Told to fail", string(failure))
	}
	return fails
}
