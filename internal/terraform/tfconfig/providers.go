package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// BuiltinProvider is the provider inside Terraform itself.
const BuiltinProvider = "terraform.io/builtin/terraform"

// Provider is a provider as one module knows it.
type Provider struct {
	// Source is the full address: host, namespace and type.
	Source      string
	Constraints []string
	// Aliases are the configuration_aliases that a caller must pass.
	Aliases []string
	// Configured holds the alias of each provider block, "" for the default one.
	Configured []string
}

// DefaultRegistry is the host of addresses that name none.
func DefaultRegistry(tofu bool) string {
	if tofu {
		return "registry.opentofu.org"
	}
	return "registry.terraform.io"
}

// TwinProvider returns the same provider's address in the other product's default registry, or "" for another host.
func TwinProvider(address string) string {
	for _, tofu := range []bool{false, true} {
		if rest, ok := strings.CutPrefix(address, DefaultRegistry(tofu)+"/"); ok {
			return DefaultRegistry(!tofu) + "/" + rest
		}
	}
	return ""
}

// IsLegacyProvider reports whether a full address has the placeholder for an unknown namespace.
func IsLegacyProvider(address string) bool { return strings.Contains(address, "/-/") }

// ProviderAddress completes a provider source, or a bare local name.
func ProviderAddress(source string, tofu bool) (string, error) {
	if source == "terraform" {
		return BuiltinProvider, nil
	}
	full := source
	if !strings.Contains(full, "/") {
		full = "hashicorp/" + full
	}
	if strings.Count(full, "/") == 1 {
		full = DefaultRegistry(tofu) + "/" + full
	}
	address, err := tfaddr.ParseProviderSource(full)
	if err != nil {
		return "", fault.Invalid.Errorf("provider source %q: %w", source, err)
	}
	return address.String(), nil
}

func (m *Module) readProviders() error {
	for _, file := range m.Files {
		m.readRequirements(file.Body)
	}
	for _, file := range m.Files {
		for _, block := range Blocks(file.Body, "provider", "name") {
			provider := entry(m.Providers, block.Labels[0])
			alias, _ := Text(Attribute(block.Body, "alias"))
			provider.Configured = append(provider.Configured, alias)
			if constraint, ok := Text(Attribute(block.Body, "version")); ok {
				provider.Constraints = append(provider.Constraints, constraint)
			}
		}
	}
	for _, name := range m.resourceProviders() {
		entry(m.Providers, name)
	}
	for name, provider := range m.Providers {
		if provider.Source == "" {
			provider.Source = name
		}
		var err error
		if provider.Source, err = ProviderAddress(provider.Source, m.tofu); err != nil {
			return err
		}
	}
	return nil
}

func (m *Module) readRequirements(body hcl.Body) {
	for _, settings := range Blocks(body, "terraform") {
		for _, block := range Blocks(settings.Body, "required_providers") {
			attrs, _ := block.Body.JustAttributes()
			for name, attr := range attrs {
				m.Providers[name] = requirement(attr.Expr)
			}
		}
	}
}

func requirement(expr hcl.Expression) *Provider {
	if constraint, ok := Text(expr); ok {
		return &Provider{Constraints: []string{constraint}}
	}
	var provider Provider
	pairs, _ := hcl.ExprMap(expr)
	for _, pair := range pairs {
		key, _ := Text(pair.Key)
		value, _ := Text(pair.Value)
		switch key {
		case "source":
			provider.Source = value
		case "version":
			provider.Constraints = []string{value}
		case "configuration_aliases":
			references, _ := hcl.ExprList(pair.Value)
			for _, reference := range references {
				if _, alias := providerReference(reference); alias != "" {
					provider.Aliases = append(provider.Aliases, alias)
				}
			}
		}
	}
	return &provider
}

// resourceProviders maps each resource to the local name of its provider.
func (m *Module) resourceProviders() map[string]string {
	names := map[string]string{}
	for _, file := range m.Files {
		for _, block := range ResourceBlocks(file.Body) {
			key := block.Type + "." + strings.Join(block.Labels, ".")
			if name, _ := providerReference(Attribute(block.Body, "provider")); name != "" {
				names[key] = name
			} else if names[key] == "" {
				names[key], _, _ = strings.Cut(block.Labels[0], "_")
			}
		}
	}
	return names
}

// ResourceBlocks returns the blocks that a provider serves, those inside check
// blocks included. Their labels are the type and the name.
func ResourceBlocks(body hcl.Body) hcl.Blocks {
	var blocks hcl.Blocks
	for _, kind := range []string{"resource", "data", "ephemeral", "action"} {
		blocks = append(blocks, Blocks(body, kind, "type", "name")...)
	}
	for _, check := range Blocks(body, "check", "name") {
		blocks = append(blocks, Blocks(check.Body, "data", "type", "name")...)
	}
	return blocks
}

// ImportProviders returns the providers that the module's import blocks imply, by
// the module's own names for them and wherever their targets are.
func (m *Module) ImportProviders() (sources []string) {
	for _, file := range m.Files {
		for _, block := range Blocks(file.Body, "import") {
			name, _ := providerReference(Attribute(block.Body, "provider"))
			if target := reference(Attribute(block.Body, "to")); len(target) >= 2 && (name == "" || !m.tofu) {
				name, _, _ = strings.Cut(target[len(target)-2], "_")
			}
			source, err := ProviderAddress(name, m.tofu)
			if declared := m.Providers[name]; declared != nil {
				source, err = declared.Source, nil
			}
			if err == nil && source != BuiltinProvider {
				sources = append(sources, source)
			}
		}
	}
	return sources
}

// Requirements maps each provider that the modules need installed to its
// version constraints, joined by commas.
func Requirements(modules []*Module) map[string]string {
	constraints := map[string][]string{}
	for _, m := range modules {
		for _, provider := range m.Providers {
			if provider.Source != BuiltinProvider {
				constraints[provider.Source] = append(constraints[provider.Source], provider.Constraints...)
			}
		}
	}
	required := make(map[string]string, len(constraints))
	for source, list := range constraints {
		list = slices.DeleteFunc(list, func(c string) bool { return strings.TrimSpace(c) == "" })
		slices.Sort(list)
		required[source] = strings.Join(slices.Compact(list), ", ")
	}
	return required
}

// KeyedProviders returns the addresses of those that have a block with OpenTofu's for_each.
func KeyedProviders(modules []*Module) map[string]bool {
	keyed := map[string]bool{}
	for _, m := range modules {
		for _, file := range m.Files {
			for _, block := range Blocks(file.Body, "provider", "name") {
				if Attribute(block.Body, "for_each") != nil {
					keyed[m.Providers[block.Labels[0]].Source] = true
				}
			}
		}
	}
	return keyed
}
