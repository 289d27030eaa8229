package tfconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Configuration names one configuration of a provider. It need not have a block.
type Configuration struct {
	// Module is the key of the module that has the block. It is empty for the root, and where there is no block.
	Module string
	// Source is the provider's full address.
	Source, Alias string
}

// String spells it as a state does.
func (c Configuration) String() string {
	name := node{c.Module, fmt.Sprintf("provider[%q]", c.Source)}.address()
	return strings.TrimSuffix(name+"."+c.Alias, ".")
}

var configurationInState = regexp.MustCompile(`^((?:module\.[^.]+\.)*)provider\["([^"]+)"\](?:\.(.+))?$`)

// ParseConfiguration is the reverse of String. It returns the zero value for any other text.
func ParseConfiguration(text string) Configuration {
	match := configurationInState.FindStringSubmatch(text)
	if match == nil {
		return Configuration{}
	}
	var calls []string
	for pair := range slices.Chunk(strings.FieldsFunc(match[1], func(r rune) bool { return r == '.' }), 2) {
		calls = append(calls, pair[1])
	}
	return Configuration{Module: strings.Join(calls, "."), Source: match[2], Alias: match[3]}
}

// Served names a block that a provider serves: its module's key, and a name like "aws_vpc.a" or "data.aws_vpc.a".
type Served struct{ Module, Resource string }

// Configurations maps each such block of a tree to the configuration that serves it.
func Configurations(tree []*Module) map[Served]Configuration {
	modules := map[string]*Module{}
	for _, m := range tree {
		modules[m.Key] = m
	}
	found := map[Served]Configuration{}
	for _, m := range tree {
		resolved := map[Configuration]Configuration{}
		for _, file := range m.Files {
			for _, block := range ResourceBlocks(file.Body) {
				served := Served{m.Key, strings.TrimPrefix(block.Type+"."+strings.Join(block.Labels, "."), "resource.")}
				name, alias := providerReference(Attribute(block.Body, "provider"))
				if _, overrides := found[served]; overrides && name == "" {
					continue
				}
				if name == "" {
					name, _, _ = strings.Cut(block.Labels[0], "_")
				}
				asked := Configuration{m.Key, m.sourceOf(name), alias}
				if _, known := resolved[asked]; !known {
					resolved[asked] = resolve(modules, asked)
				}
				found[served] = resolved[asked]
			}
		}
	}
	return found
}

func (m *Module) sourceOf(name string) string {
	if provider := m.Providers[name]; provider != nil {
		return provider.Source
	}
	source, _ := ProviderAddress(name, m.tofu) // Terraform reports a name that is not valid.
	return source
}

// resolve follows what a module asks for up through the calls, until one has a block for it.
func resolve(modules map[string]*Module, asked Configuration) Configuration {
	m := modules[asked.Module]
	last := strings.LastIndex(asked.Module, ".")
	parent := modules[asked.Module[:max(last, 0)]]
	if parent == m {
		return asked
	}
	if parent != nil {
		for _, pair := range slices.Backward(parent.passedTo(asked.Module[last+1:])) {
			inner, innerAlias := providerReference(pair.Key)
			outer, outerAlias := providerReference(pair.Value)
			if m.sourceOf(inner) == asked.Source && innerAlias == asked.Alias {
				return resolve(modules, Configuration{parent.Key, parent.sourceOf(outer), outerAlias})
			}
		}
	}
	if len(m.ProviderBlocks(asked.Source, asked.Alias)) > 0 {
		return asked
	}
	if parent == nil { // A generated root calls this module.
		return Configuration{"", asked.Source, asked.Alias}
	}
	return resolve(modules, Configuration{parent.Key, asked.Source, asked.Alias})
}

// passedTo returns the providers argument of a call.
func (m *Module) passedTo(call string) (pairs []hcl.KeyValuePair) {
	for _, file := range m.Files {
		for _, block := range Blocks(file.Body, "module", "name") {
			if passed := Attribute(block.Body, "providers"); passed != nil && block.Labels[0] == call {
				pairs, _ = hcl.ExprMap(passed)
			}
		}
	}
	for i, pair := range pairs {
		if key, isKey := pair.Key.(*hclsyntax.ObjectConsKeyExpr); isKey {
			pairs[i].Key = key.Wrapped
		}
	}
	return pairs
}

// ProviderBlocks returns the module's block for a provider and an alias, followed by its overrides.
func (m *Module) ProviderBlocks(source, alias string) (layers hcl.Blocks) {
	for _, file := range m.Files {
		for _, block := range Blocks(file.Body, "provider", "name") {
			if own, _ := Text(Attribute(block.Body, "alias")); own == alias && m.sourceOf(block.Labels[0]) == source {
				layers = append(layers, block)
			}
		}
	}
	return layers
}

// Removes reports whether a removed block of the tree covers a resource.
func Removes(tree []*Module, resource Served) bool {
	whole := node{resource.Module, resource.Resource}.address() + "."
	for _, m := range tree {
		for _, file := range m.Files {
			for _, block := range Blocks(file.Body, "removed") {
				from := strings.Join(reference(Attribute(block.Body, "from")), ".")
				if strings.HasPrefix(whole, node{m.Key, from}.address()+".") {
					return true
				}
			}
		}
	}
	return false
}
