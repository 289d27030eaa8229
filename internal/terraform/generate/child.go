package generate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// Child is the call of a module from a generated root.
type Child struct {
	Name string
	// Dir is relative to the root.
	Dir string
	// Variables are the names of those to pass.
	Variables []string
	// HasIsSensitive says that the binary has the function issensitive.
	HasIsSensitive bool
}

func (c *Child) call(root string, module *tfconfig.Module, providers []string, file *block) error {
	call := file.add("module", c.Name).set("source", quote("./"+c.Dir))
	for _, name := range c.Variables {
		variable := file.add("variable", name)
		if module.Variables[name].Ephemeral {
			variable.set("ephemeral", "true")
		}
		if !module.Variables[name].TakesText() { // so that a TF_VAR_ is parsed; the child then converts it
			variable.set("type", "any")
		}
		call.set(name, "var."+name)
	}
	if passed := passedProviders(module, providers); passed != nil {
		call.set("providers", "{"+strings.Join(passed, ", ")+"}")
	}

	var public []string
	for _, name := range slices.Sorted(maps.Keys(module.Outputs)) {
		if module.Outputs[name].Ephemeral {
			continue
		}
		value := "module." + c.Name + "." + name
		file.add("output", name).set("value", value).set("sensitive", "true")
		if !module.Outputs[name].Sensitive {
			public = append(public, fmt.Sprintf(`%s = %s ? "" : sha256(jsonencode(%s))`, quote(name), c.isSensitive(value), value))
		}
	}
	file.addFacts(statefile.PublicAddress, "{"+strings.Join(public, ", ")+"}")

	// Terraform would clear the directory of a module that it has no record of.
	return tfconfig.Record(root, c.Name, "./"+c.Dir, c.Dir)
}

// isSensitive tests for a mark at any depth, as jsonencode passes those on.
func (c *Child) isSensitive(value string) string {
	if c.HasIsSensitive {
		return "issensitive(jsonencode(" + value + "))"
	}
	return "can(nonsensitive(jsonencode(" + value + ")))" // which then fails on an unmarked value
}

// passedProviders is nil unless the module asks for aliases: defaults are inherited.
func passedProviders(module *tfconfig.Module, configured []string) (passed []string) {
	aliased := false
	for _, key := range configured {
		name, alias, _ := strings.Cut(key, ".")
		provider := module.Providers[name]
		if provider != nil && !slices.Contains(provider.Configured, alias) && (alias == "" || slices.Contains(provider.Aliases, alias)) {
			passed, aliased = append(passed, key+" = "+key), aliased || alias != ""
		}
	}
	if !aliased {
		return nil
	}
	return passed
}
