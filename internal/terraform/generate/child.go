package generate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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

func (c *Child) call(root string, module *tfconfig.Module, providers []string, file object) error {
	call := file.at("module", c.Name)
	call["source"] = "./" + c.Dir
	for _, name := range c.Variables {
		variable := file.at("variable", name)
		if declared := module.Variables[name]; declared != nil && declared.Ephemeral {
			variable["ephemeral"] = true
		}
		call[name] = "${var." + name + "}"
	}
	if passed := passedProviders(module, providers); passed != nil {
		call["providers"] = passed
	}

	var public []string
	for _, name := range slices.Sorted(maps.Keys(module.Outputs)) {
		if module.Outputs[name].Ephemeral {
			continue
		}
		value := "module." + c.Name + "." + name
		output := file.at("output", name)
		output["value"], output["sensitive"] = "${"+value+"}", true
		if !module.Outputs[name].Sensitive {
			public = append(public, fmt.Sprintf(`%s ? "" : "%s"`, c.isSensitive(value), name))
		}
	}
	file.at("output", PublicOutput)["value"] = "${compact([" + strings.Join(public, ", ") + "])}"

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
func passedProviders(module *tfconfig.Module, configured []string) object {
	passed, aliased := object{}, false
	for _, key := range configured {
		name, alias, _ := strings.Cut(key, ".")
		provider := module.Providers[name]
		if provider != nil && !slices.Contains(provider.Configured, alias) && (alias == "" || slices.Contains(provider.Aliases, alias)) {
			passed[key], aliased = key, aliased || alias != ""
		}
	}
	if !aliased {
		return nil
	}
	return passed
}
