// Command terraform-provider-twin is the provider of test/twin, for a cloud of package testcloud.
// The major version in its file's name is the version of its schema.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tfsafe/tfsafe/internal/testing/testcloud"
)

func main() {
	p := &twin{cloud: testcloud.Cloud(os.Getenv(testcloud.DirVariable)), cache: map[string]map[string]testcloud.Object{}}
	if _, err := fmt.Sscanf(filepath.Base(os.Args[0]), "terraform-provider-twin_v%d", &p.version); err != nil {
		log.Fatal(err)
	}
	options := providerserver.ServeOpts{Address: "example.com/test/twin"}
	if os.Getenv(testcloud.Protocol5Variable) != "" {
		options.ProtocolVersion = 5
	}
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return p }, options); err != nil {
		log.Fatal(err)
	}
}

type twin struct {
	version int64
	cloud   testcloud.Cloud
	// writer is the version and the configuration, which each write records.
	writer string

	mu    sync.Mutex
	cache map[string]map[string]testcloud.Object
}

func (*twin) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "twin"
}

func (*twin) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"zone":  schema.StringAttribute{Optional: true},
		"login": schema.StringAttribute{Optional: true, Sensitive: true},
	}
}

func (p *twin) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var config struct {
		Zone  types.String `tfsdk:"zone"`
		Login types.String `tfsdk:"login"`
	}
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	p.writer = fmt.Sprintf("v%d in %s as %s", p.version, config.Zone, config.Login)
}

func (p *twin) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return object{twin: p, typeName: "twin_object"} },
		func() resource.Resource { return object{twin: p, typeName: "twin_file", hasFixedName: true} },
		func() resource.Resource { return object{twin: p, typeName: "twin_file_v2", hasFixedName: true} },
	}
}

func (p *twin) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return lookup{p} }}
}

func (*twin) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return token{} }}
}

func (p *twin) Actions(context.Context) []func() action.Action {
	return []func() action.Action{func() action.Action { return announce{p} }}
}

// find reads an object from the list of its group, which a provider that caches asks for only once.
func (p *twin) find(id string, diagnostics *diag.Diagnostics) (testcloud.Object, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	group, _ := testcloud.Name(id)
	if p.cache[group] == nil || os.Getenv(testcloud.CacheVariable) == "" {
		objects, err := p.cloud.List(group)
		report(err, diagnostics)
		p.cache[group] = objects
	}
	o, found := p.cache[group][id]
	return o, found
}

func report(err error, diagnostics *diag.Diagnostics) {
	if err != nil {
		diagnostics.AddError("The cloud is broken", err.Error())
	}
}
