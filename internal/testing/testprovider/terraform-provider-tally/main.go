// Command terraform-provider-tally is a provider for tests. Each object is a file
// in the directory TALLY_DIR, so that real creates can be counted whatever
// happens to the state. With TALLY_PROTOCOL_5 set it speaks that, and otherwise 6.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func main() {
	options := providerserver.ServeOpts{Address: "example.com/test/tally"}
	if os.Getenv("TALLY_PROTOCOL_5") != "" {
		options.ProtocolVersion = 5
	}
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return tally{} }, options); err != nil {
		log.Fatal(err)
	}
}

type tally struct{}

func (tally) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "tally"
}
func (tally) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse)          {}
func (tally) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {}
func (tally) DataSources(context.Context) []func() datasource.DataSource                        { return nil }
func (tally) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return object{} }}
}

// object is tally_object. Its ID is its name, a dot and a random part.
type object struct{}

type model struct {
	ID         types.String `tfsdk:"id"`
	Name       types.String `tfsdk:"name"`
	Generation types.String `tfsdk:"generation"`
}

func (m model) file() string { return filepath.Join(os.Getenv("TALLY_DIR"), m.ID.ValueString()) }

func (object) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "tally_object"
}

func (object) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	replaces := []planmodifier.String{stringplanmodifier.RequiresReplace()}
	resp.Schema.Attributes = map[string]schema.Attribute{
		"id":         schema.StringAttribute{Computed: true},
		"name":       schema.StringAttribute{Required: true, PlanModifiers: replaces},
		"generation": schema.StringAttribute{Optional: true, PlanModifiers: replaces},
	}
}

// Create makes the object, and then does what the file TALLY_DIR.NAME says, if
// there is one: "panic", "fail", or "wait" until the file is gone.
func (object) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	m.ID = types.StringValue(m.Name.ValueString() + "." + rand.Text())
	if err := os.WriteFile(m.file(), fmt.Append(nil, os.Getpid()), 0o600); err != nil {
		resp.Diagnostics.AddError("Cannot create", err.Error())
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	for {
		switch order, _ := os.ReadFile(os.Getenv("TALLY_DIR") + "." + m.Name.ValueString()); string(order) {
		case "panic":
			panic("tally was told to crash")
		case "fail":
			resp.Diagnostics.AddError("Half made", "tally was told to fail")
			return
		case "wait":
			select {
			case <-ctx.Done(): // like a real provider, it reports what it has made
				resp.Diagnostics.AddError("Stopped while waiting", ctx.Err().Error())
				return
			case <-time.After(5 * time.Millisecond):
			}
		default:
			return
		}
	}
}

func (object) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	if _, err := os.Stat(m.file()); errors.Is(err, fs.ErrNotExist) {
		resp.State.RemoveResource(ctx)
		return
	}
	id := m.ID.ValueString()
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("name"), id[:len(id)-len(filepath.Ext(id))])...)
}

func (object) Update(_ context.Context, _ resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.Diagnostics.AddError("Cannot update", "every change is a replacement")
}

// Delete removes the object, and then waits while the file TALLY_DIR.delete-NAME says "wait".
func (object) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	if err := os.Remove(m.file()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		resp.Diagnostics.AddError("Cannot delete", err.Error())
	}
	for {
		if order, _ := os.ReadFile(os.Getenv("TALLY_DIR") + ".delete-" + m.Name.ValueString()); string(order) != "wait" {
			return
		}
		select {
		case <-ctx.Done():
			resp.Diagnostics.AddError("Stopped while waiting", ctx.Err().Error())
			return
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (object) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("id"), req, resp)
}
