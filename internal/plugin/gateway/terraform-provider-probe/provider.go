package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/action"
	actionschema "github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	dataschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	ephemeralschema "github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// probe keeps its setting in the process, so that two configurations which shared
// one would show it.
type probe struct{ region types.String }

func (*probe) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "probe"
	fmt.Println("probe speaks")
}

// Schema depends on the environment, as that of many real providers does.
func (*probe) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	needed := os.Getenv("PROBE_NEEDS_REGION") == "true" && os.Getenv("PROBE_REGION") == ""
	resp.Schema.Attributes = map[string]schema.Attribute{
		"region":     schema.StringAttribute{Required: needed, Optional: !needed},
		"login_file": schema.StringAttribute{Optional: true},
	}
}

func (p *probe) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("region"), &p.region)...)
	var file types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("login_file"), &file)...)
	if login, err := os.ReadFile(cmp.Or(file.ValueString(), os.Getenv("PROBE_LOGIN_FILE"))); err == nil {
		p.region = types.StringValue(string(login))
	}
	note("configure", p.region.ValueString())
}

func (p *probe) Resources(context.Context) (all []func() resource.Resource) {
	for _, name := range []string{"probe_thing", "probe_other", "probe_third"} {
		all = append(all, func() resource.Resource { return thing{name, p} })
	}
	return all
}

func (p *probe) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return process{p} }}
}

func (*probe) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return token{} }}
}

func (*probe) Functions(context.Context) []func() function.Function {
	return []func() function.Function{func() function.Function { return shout{} }}
}

func (*probe) Actions(context.Context) []func() action.Action {
	return []func() action.Action{func() action.Action { return ring{} }}
}

// process tells of the provider's directory, environment and region. With PROBE_TUNNEL
// set, it leaves a program running.
type process struct{ provider *probe }

func (process) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "probe_process"
}

func (process) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.Attributes = map[string]dataschema.Attribute{
		"region":    dataschema.StringAttribute{Computed: true},
		"dir":       dataschema.StringAttribute{Computed: true},
		"variables": dataschema.SetAttribute{Computed: true, ElementType: types.StringType},
	}
}

func (p process) Read(ctx context.Context, _ datasource.ReadRequest, resp *datasource.ReadResponse) {
	if awaitLeave(); ordered(fmt.Sprint("expired-", os.Getpid())) {
		resp.Diagnostics.AddError("Expired", "log in again")
	}
	if tunnel := exec.Command("sleep", "600"); os.Getenv("PROBE_TUNNEL") != "" && tunnel.Start() == nil {
		note("tunnel", fmt.Sprint(tunnel.Process.Pid))
	}
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("region"), p.provider.region)...)
	dir, _ := os.Getwd()
	var names []string
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); name != "TF_DATA_DIR" && !strings.HasPrefix(name, "TF_LOG") { // which tfsafe sets for some commands
			names = append(names, name)
		}
	}
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("dir"), filepath.Base(dir))...)
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("variables"), names)...)
}

type token struct{}

func (token) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "probe_token"
}

func (token) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema.Attributes = map[string]ephemeralschema.Attribute{"value": ephemeralschema.StringAttribute{Computed: true}}
}

func (token) Open(ctx context.Context, _ ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	resp.Diagnostics.Append(resp.Result.SetAttribute(ctx, path.Root("value"), "fleeting")...)
}

type shout struct{}

func (shout) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "shout"
}

func (shout) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{Parameters: []function.Parameter{function.StringParameter{Name: "text"}}, Return: function.StringReturn{}}
}

func (shout) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var text string
	if resp.Error = req.Arguments.Get(ctx, &text); resp.Error == nil {
		resp.Error = resp.Result.Set(ctx, strings.ToUpper(text))
	}
}

// ring replies in a stream, whose last message holds a warning.
type ring struct{}

func (ring) Metadata(_ context.Context, _ action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = "probe_ring"
}

func (ring) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema.Attributes = map[string]actionschema.Attribute{"bell": actionschema.StringAttribute{Optional: true}}
}

func (ring) Invoke(ctx context.Context, _ action.InvokeRequest, resp *action.InvokeResponse) {
	if until := os.Getenv("PROBE_RING_UNTIL"); until != "" {
		note("ringing", "")
		for _, err := os.Stat(until); err != nil && ctx.Err() == nil; _, err = os.Stat(until) {
			time.Sleep(5 * time.Millisecond)
		}
		if ctx.Err() == nil {
			note("rang", "")
		}
	}
	for range 3 {
		resp.SendProgress(action.InvokeProgressEvent{Message: "ding"})
	}
	resp.Diagnostics.AddWarning("Rang", "three times")
}
