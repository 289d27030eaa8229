package tfsafe

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// Module is a module's interface. Each map is keyed by name.
type Module struct {
	Variables map[string]Variable
	Outputs   map[string]Output
	// Providers are those that the module itself declares or uses.
	Providers map[string]ProviderRequirement
	// ProviderAliases are the further keys that [Deployment.Providers] can have, such as "aws.west".
	ProviderAliases []string
}

// Variable is a module's input.
type Variable struct {
	// Type is as the module writes it, or empty.
	Type, Description   string
	Required, Sensitive bool
	// Default is JSON. It is empty for a variable that is required, sensitive or ephemeral.
	Default string
}

// Output is a module's output, as declared.
type Output struct {
	Description string
	Sensitive   bool
}

// ProviderRequirement is a provider's full source address, and the constraints on
// its version.
type ProviderRequirement struct {
	Source, Version string
}

// Describe fetches the deployment's module and reads its interface. It runs no
// Terraform, and needs neither variables nor a backend. With an ID the download is
// shared with that deployment's other calls.
func (e *Engine) Describe(ctx context.Context, d Deployment) (Module, error) {
	top, err := e.inner.Describe(ctx, d.request())
	if err != nil {
		return Module{}, err
	}
	return describe(top), nil
}

func describe(top *tfconfig.Module) Module {
	described := Module{Variables: map[string]Variable{}, Outputs: map[string]Output{}, Providers: map[string]ProviderRequirement{}}
	for name, v := range top.Variables {
		variable := Variable{Type: v.Type, Description: v.Description, Required: v.Default == nil, Sensitive: v.Sensitive}
		if !variable.Required && !v.Secret() {
			encoded, _ := json.Marshal(tfvalue.Constant(v.Default)) // it is in JSON's own types
			variable.Default = string(encoded)
		}
		described.Variables[name] = variable
	}
	for name, o := range top.Outputs {
		described.Outputs[name] = Output{Description: o.Description, Sensitive: o.Sensitive}
	}
	for name, provider := range top.Providers {
		described.Providers[name] = ProviderRequirement{Source: provider.Source, Version: strings.Join(provider.Constraints, ", ")}
		for _, alias := range slices.Concat(provider.Aliases, provider.Configured) {
			if alias != "" {
				described.ProviderAliases = append(described.ProviderAliases, name+"."+alias)
			}
		}
	}
	described.ProviderAliases = slices.Compact(slices.Sorted(slices.Values(described.ProviderAliases)))
	return described
}
