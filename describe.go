package tfsafe

import (
	"context"
	"strings"
)

// Module is a module's interface. Each map is keyed by name.
type Module struct {
	Variables map[string]Variable
	Outputs   map[string]Output
	// Providers are those that the module itself declares or uses.
	Providers map[string]ProviderRequirement
}

// Variable is a module's input.
type Variable struct {
	// Type is as the module writes it, or empty.
	Type, Description   string
	Required, Sensitive bool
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
func (e *Engine) Describe(ctx context.Context, d Deployment) (module Module, err error) {
	describe := func(r *run, ctx context.Context) error {
		if err := r.steps(ctx, r.copyModule, r.loadModule); err != nil {
			return err
		}
		module = r.describe()
		return nil
	}
	if d.ID == "" {
		err = e.doAside(ctx, d, describe)
	} else {
		_, err = e.do(ctx, d, observing, describe)
	}
	return module, err
}

func (r *run) describe() Module {
	module := Module{Variables: map[string]Variable{}, Outputs: map[string]Output{}, Providers: map[string]ProviderRequirement{}}
	for name, v := range r.modules[0].Variables {
		module.Variables[name] = Variable{Type: v.Type, Description: v.Description, Required: v.Default == nil, Sensitive: v.Sensitive}
	}
	for name, o := range r.modules[0].Outputs {
		module.Outputs[name] = Output{Description: o.Description, Sensitive: o.Sensitive}
	}
	for name, provider := range r.modules[0].Providers {
		module.Providers[name] = ProviderRequirement{Source: provider.Source, Version: strings.Join(provider.Constraints, ", ")}
	}
	return module
}
