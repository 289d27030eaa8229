package generate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// settingsLocal is the local value that holds the providers' settings.
const settingsLocal = "tfsafe_provider_settings"

// configureProviders returns the keys of those that it has configured in the root module.
func (c *configuration) configureProviders(spec Spec) (configured []string) {
	inChild := false
	for _, key := range slices.Sorted(maps.Keys(spec.Providers)) {
		name, alias, _ := strings.Cut(key, ".")
		source, own := spec.SourceOf(name), spec.Modules[0].Providers[name]
		hasBlock := own != nil && slices.Contains(own.Configured, alias)
		file := &c.primary
		switch {
		case source == "":
			continue
		case hasBlock && spec.Child == nil:
			file = &c.override
		case hasBlock:
			c.addProvider(&c.childOverride, name, alias, spec.Providers[key])
			inChild = true
			continue
		case own == nil || spec.Child != nil:
			c.override.at("terraform").at("required_providers").set(name, constant(map[string]any{"source": source}))
		}
		configured = append(configured, key)
		c.addProvider(file, name, alias, spec.Providers[key])
	}
	// Unlike a variable, a file reaches every command, and stays out of the saved plan.
	read := "jsondecode(file(" + quote(spec.SettingsFile) + "))"
	if len(c.settings) > 0 {
		c.primary.add("locals").set(settingsLocal, read)
	}
	if inChild {
		c.childPrimary.add("locals").set(settingsLocal, read)
	}
	return configured
}

func (c *configuration) addProvider(to *file, name, alias string, settings map[string]any) {
	// Terraform takes only constants for these two.
	constants, settings := map[string]any{}, maps.Clone(settings)
	if version, ok := settings["version"]; ok {
		constants["version"] = version
		delete(settings, "version")
	}
	if alias != "" {
		constants["alias"] = alias
	}
	if needsJSON(settings) {
		body, _ := c.templates(settings).(map[string]any)
		maps.Copy(body, constants)
		to.providers = append(to.providers, map[string]any{name: body})
		return
	}
	body := to.add("provider", name)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		body.set(key, c.reference(settings[key]))
	}
	for key, value := range constants {
		body.set(key, constant(value))
	}
}

// needsJSON reports whether a setting may be a nested block. Only the provider knows, and
// only Terraform's JSON syntax leaves that open.
func needsJSON(settings map[string]any) bool {
	for name, value := range settings {
		if !isArgument(value) || !hclsyntax.ValidIdentifier(name) {
			return true
		}
	}
	return false
}

func isArgument(value any) bool {
	switch v := value.(type) {
	case nil, map[string]any:
		return false
	case []any:
		return len(v) > 0 && isArgument(v[0])
	default:
		return true
	}
}

// templates copies a value for the JSON syntax, with references in place of its content.
func (c *configuration) templates(value any) any {
	switch v := value.(type) {
	case map[string]any:
		object := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			escaped, _ := tfvalue.Escape(key).(string)
			object[escaped] = c.templates(v[key])
		}
		return object
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = c.templates(item)
		}
		return list
	case nil:
		return nil
	default:
		return "${" + c.reference(v) + "}"
	}
}

// reference adds a value to the file of settings, and returns the expression for it.
func (c *configuration) reference(value any) string {
	c.settings = append(c.settings, value)
	return fmt.Sprintf("local.%s[%d]", settingsLocal, len(c.settings)-1)
}

// SourceOf returns the address of the provider with that local name, in the first module
// that has one or else in the state. It is empty if neither has.
func (s Spec) SourceOf(name string) string {
	for _, m := range s.Modules {
		if provider := m.Providers[name]; provider != nil {
			return provider.Source
		}
	}
	return s.InState[name]
}
