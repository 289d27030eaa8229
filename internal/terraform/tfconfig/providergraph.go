package tfconfig

import "github.com/hashicorp/hcl/v2"

// providerNode stands for a provider's configuration as a module sees it. It goes by the source
// address, since a child inherits a configuration whatever its own name for the provider is.
func providerNode(m *Module, name, alias string) node {
	source, _ := ProviderAddress(name, m.tofu) // Terraform reports a name that is not valid.
	if provider := m.Providers[name]; provider != nil {
		source = provider.Source
	}
	return node{m.Key, "provider " + source + " " + alias}
}

// addProviders leads from a module's provider blocks to what they refer to, and from its
// children's providers to those that they are given.
func (g *Graph) addProviders(m *Module, body hcl.Body) {
	for _, block := range Blocks(body, "provider", "name") {
		alias, _ := Text(Attribute(block.Body, "alias"))
		g.refer(providerNode(m, block.Labels[0], alias), m.Key, referencesIn(block.Body))
	}
	for _, block := range Blocks(body, "module", "name") {
		child := g.modules[childKey(m.Key, block.Labels[0])]
		passed := Attribute(block.Body, "providers")
		if child == nil || passed == nil {
			continue
		}
		pairs, _ := hcl.ExprMap(passed)
		for _, pair := range pairs {
			name, alias := providerReference(hcl.UnwrapExpression(pair.Key))
			inChild := providerNode(child, name, alias)
			name, alias = providerReference(pair.Value)
			g.edges[inChild] = append(g.edges[inChild], providerNode(m, name, alias))
		}
	}
}

// inheritProviders follows addProviders. A provider that a module neither configures from
// something nor is given is its caller's.
func (g *Graph) inheritProviders(m *Module) {
	for name := range m.Providers {
		for n := providerNode(m, name, ""); n.module != "" && len(g.edges[n]) == 0; n.module = parentKey(n.module) {
			g.edges[n] = []node{{parentKey(n.module), n.name}}
		}
	}
}
