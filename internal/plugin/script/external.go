package script

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/platform"
)

// ServeExternal serves the external provider until Terraform ends it.
func ServeExternal(encoded json.RawMessage) error {
	settings, err := decodeSettings(encoded)
	if err != nil {
		return err
	}
	return tf5server.Serve("registry.terraform.io/hashicorp/external", func() tfprotov5.ProviderServer { return &external{settings: settings} })
}

type external struct {
	// The interface is nil. Its other methods concern resources, functions and
	// the like, which Terraform cannot ask for since the schema has none.
	tfprotov5.ProviderServer
	settings Settings
}

func externalSchema() *tfprotov5.Schema {
	texts := tftypes.Map{ElementType: tftypes.String}
	return &tfprotov5.Schema{Block: &tfprotov5.SchemaBlock{Attributes: []*tfprotov5.SchemaAttribute{
		{Name: "id", Type: tftypes.String, Computed: true},
		{Name: "program", Type: tftypes.List{ElementType: tftypes.String}, Required: true},
		{Name: "query", Type: texts, Optional: true},
		{Name: "result", Type: texts, Computed: true},
		{Name: "working_dir", Type: tftypes.String, Optional: true},
	}}}
}

func (*external) GetMetadata(context.Context, *tfprotov5.GetMetadataRequest) (*tfprotov5.GetMetadataResponse, error) {
	return &tfprotov5.GetMetadataResponse{DataSources: []tfprotov5.DataSourceMetadata{{TypeName: "external"}}}, nil
}

func (*external) GetProviderSchema(context.Context, *tfprotov5.GetProviderSchemaRequest) (*tfprotov5.GetProviderSchemaResponse, error) {
	return &tfprotov5.GetProviderSchemaResponse{
		Provider:          &tfprotov5.Schema{Block: &tfprotov5.SchemaBlock{}},
		DataSourceSchemas: map[string]*tfprotov5.Schema{"external": externalSchema()},
	}, nil
}

func (*external) GetResourceIdentitySchemas(context.Context, *tfprotov5.GetResourceIdentitySchemasRequest) (*tfprotov5.GetResourceIdentitySchemasResponse, error) {
	return &tfprotov5.GetResourceIdentitySchemasResponse{}, nil
}

func (*external) GetFunctions(context.Context, *tfprotov5.GetFunctionsRequest) (*tfprotov5.GetFunctionsResponse, error) {
	return &tfprotov5.GetFunctionsResponse{}, nil
}

func (*external) PrepareProviderConfig(_ context.Context, req *tfprotov5.PrepareProviderConfigRequest) (*tfprotov5.PrepareProviderConfigResponse, error) {
	return &tfprotov5.PrepareProviderConfigResponse{PreparedConfig: req.Config}, nil
}

func (*external) ConfigureProvider(context.Context, *tfprotov5.ConfigureProviderRequest) (*tfprotov5.ConfigureProviderResponse, error) {
	return &tfprotov5.ConfigureProviderResponse{}, nil
}

// StopProvider has nothing to do: the server ends the contexts of the reads.
func (*external) StopProvider(context.Context, *tfprotov5.StopProviderRequest) (*tfprotov5.StopProviderResponse, error) {
	return &tfprotov5.StopProviderResponse{}, nil
}

func decodeConfig(encoded *tfprotov5.DynamicValue, schema *tfprotov5.Schema) (config, error) {
	value, err := encoded.Unmarshal(schema.ValueType())
	if err != nil {
		return nil, err
	}
	var arguments map[string]tftypes.Value
	err = value.As(&arguments)
	return arguments, err
}

func (*external) ValidateDataSourceConfig(_ context.Context, req *tfprotov5.ValidateDataSourceConfigRequest) (*tfprotov5.ValidateDataSourceConfigResponse, error) {
	arguments, err := decodeConfig(req.Config, externalSchema())
	if err != nil {
		return nil, err
	}
	var (
		response tfprotov5.ValidateDataSourceConfigResponse
		elements []tftypes.Value
	)
	if program := arguments["program"]; program.IsNull() {
		response.Diagnostics = programError("Missing Configuration for Required Attribute", "program must be set.")
	} else if program.As(&elements) == nil && len(elements) == 0 {
		response.Diagnostics = programError("Invalid Attribute Value", "program must have at least one element.")
	}
	return &response, nil
}

func (e *external) ReadDataSource(ctx context.Context, req *tfprotov5.ReadDataSourceRequest) (*tfprotov5.ReadDataSourceResponse, error) {
	arguments, err := decodeConfig(req.Config, externalSchema())
	if err != nil {
		return nil, err
	}
	result, diagnostics := e.read(ctx, arguments)
	if diagnostics != nil {
		return &tfprotov5.ReadDataSourceResponse{State: req.Config, Diagnostics: diagnostics}, nil
	}
	arguments["id"] = tftypes.NewValue(tftypes.String, "-")
	if result != nil { // it stays null if the program printed null
		values := map[string]tftypes.Value{}
		for key, text := range result {
			values[key] = tftypes.NewValue(tftypes.String, text)
		}
		arguments["result"] = tftypes.NewValue(arguments["result"].Type(), values)
	}
	stateType := externalSchema().ValueType()
	state, err := tfprotov5.NewDynamicValue(stateType, tftypes.NewValue(stateType, map[string]tftypes.Value(arguments)))
	return &tfprotov5.ReadDataSourceResponse{State: &state}, err
}

// read keeps the stock provider's summaries and labelled lines, which people
// search for and tools match.
func (e *external) read(ctx context.Context, arguments config) (map[string]string, []*tfprotov5.Diagnostic) {
	program := slices.DeleteFunc(arguments.list("program"), func(arg string) bool { return arg == "" })
	if len(program) == 0 {
		return nil, programError("External Program Missing", "Every element of program is null or empty.")
	}
	query, _ := json.Marshal(arguments.pairs("query")) // strings always encode
	var stderr strings.Builder
	cmd := platform.Cmd{
		Args: program, Dir: arguments.text("working_dir"), Stdin: bytes.NewReader(query), Stderr: &stderr,
		Interpreters: e.settings.Interpreters,
	}
	cmd.Env = scriptenv.Restore((&exec.Cmd{Dir: cmd.Dir}).Environ())

	shown, lookupErr := exec.LookPath(program[0])
	if errors.Is(lookupErr, exec.ErrDot) { // the stock provider accepts a program in the current directory
		program[0] = "." + string(filepath.Separator) + shown
	} else if lookupErr != nil || strings.ContainsAny(program[0], `/\`) {
		shown = program[0]
	}
	if _, err := cmd.Explain(); lookupErr != nil && errors.Is(err, exec.ErrNotFound) {
		return nil, programError("External Program Lookup Failed", describeFailure(err),
			"Platform: "+runtime.GOOS, `Program: "`+shown+`"`, "Error: "+lookupErr.Error())
	}

	output, err := cmd.Output(ctx)
	if err != nil {
		facts := []string{"Program: " + shown, "Error Message: " + stderr.String(), "State: " + describeFailure(err)}
		if stderr.Len() == 0 {
			facts = slices.Delete(facts, 1, 2)
		}
		return nil, programError("External Program Execution Failed", "The program did not succeed.", facts...)
	}
	result := map[string]string{}
	if err := json.Unmarshal(output, &result); err != nil {
		return nil, programError("Unexpected External Program Results", "The program must print one JSON object whose values are strings.",
			"Program: "+shown, "Result Error: "+err.Error())
	}
	return result, nil
}

func programError(summary, explanation string, facts ...string) []*tfprotov5.Diagnostic {
	return []*tfprotov5.Diagnostic{{
		Severity:  tfprotov5.DiagnosticSeverityError,
		Summary:   summary,
		Detail:    strings.ToValidUTF8(strings.TrimSuffix(explanation+"\n\n"+strings.Join(facts, "\n"), "\n\n"), "\uFFFD"),
		Attribute: tftypes.NewAttributePath().WithAttributeName("program"),
	}}
}
