package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Resource is what a configuration says of a managed resource.
type Resource struct {
	// Provider is the full source address.
	Provider string
	// Provisioned is set if it has a provisioner that runs when it is created.
	Provisioned bool
	// DependsOn lists the resources and data sources that it or its provider builds on, as a state does.
	DependsOn []string
	Lifecycle
}

// Graph is the references within a tree of modules. It is not safe for concurrent use.
type Graph struct {
	modules map[string]*Module
	// resources holds the managed ones, and edges what each node refers to.
	resources map[node]Resource
	edges     map[node][]node
	// providers leads from each resource, data source and ephemeral resource to its provider.
	providers map[node]node
	triggers  map[node]bool
	// createdFirst is nil until it is needed. It holds all that create_before_destroy spreads to.
	createdFirst map[node]bool
}

// node is a resource, data source, local value, variable or output, named as in a reference.
// Others stand for a provider's configuration, and for the start of a module and its end.
type node struct{ module, name string }

const moduleStart, moduleEnd = "start", "end"

// NewGraph reads a tree. An override file adds references, and takes none away.
func NewGraph(tree []*Module) *Graph {
	g := &Graph{
		modules: map[string]*Module{}, resources: map[node]Resource{}, edges: map[node][]node{},
		providers: map[node]node{}, triggers: map[node]bool{},
	}
	for _, m := range tree {
		g.modules[m.Key] = m
	}
	for _, m := range tree {
		providers := m.resourceProviders()
		for _, file := range m.Files {
			g.addResources(m, file, providers)
			g.addValues(m, file.Body)
			g.addProviders(m, file.Body)
		}
	}
	for _, m := range tree {
		g.inheritProviders(m)
	}
	return g
}

// Resource looks one up by the dotted path of calls, and a name like "aws_vpc.a". It
// returns the zero value for one that is not declared.
func (g *Graph) Resource(module, name string) Resource {
	start := node{module, name}
	resource, declared := g.resources[start]
	if !declared || resource.DependsOn != nil {
		return resource
	}
	resource.DependsOn = []string{}
	for n := range g.under(g.referencesAndProvider, start) {
		if _, isResource := g.providers[n]; isResource && n != start {
			resource.DependsOn = append(resource.DependsOn, n.address())
		}
	}
	slices.Sort(resource.DependsOn)
	resource.CreateBeforeDestroy = g.isCreatedFirst(start)
	resource.Triggers = g.triggers[start]
	g.resources[start] = resource
	return resource
}

func (g *Graph) isCreatedFirst(n node) bool {
	if g.createdFirst == nil {
		var declaring []node
		for other, resource := range g.resources {
			if resource.CreateBeforeDestroy {
				declaring = append(declaring, other)
			}
		}
		g.createdFirst = g.under(g.referencesAndProvider, declaring...)
	}
	return g.createdFirst[n]
}

// RefersTo returns a test of whether a resource or data source builds on another, or on a
// variable such as "var.a", however indirectly. Both take names like Resource does.
func (g *Graph) RefersTo(module, name string) func(module, name string) bool {
	under := g.under(g.references, node{module, name})
	return func(module, name string) bool { return under[node{module, name}] }
}

func (g *Graph) references(n node) []node { return g.edges[n] }

func (g *Graph) referencesAndProvider(n node) []node {
	if provider, has := g.providers[n]; has {
		return append(slices.Clip(g.edges[n]), provider)
	}
	return g.edges[n]
}

// under returns the nodes and all that they lead to, however indirectly.
func (g *Graph) under(leadsTo func(node) []node, starts ...node) map[node]bool {
	seen := map[node]bool{}
	for _, start := range starts {
		seen[start] = true
	}
	for queue := starts; len(queue) > 0; queue = queue[1:] {
		for _, next := range leadsTo(queue[0]) {
			if !seen[next] {
				seen[next] = true
				queue = append(queue, next)
			}
		}
	}
	return seen
}

func (n node) address() string {
	if n.module == "" {
		return n.name
	}
	return "module." + strings.ReplaceAll(n.module, ".", ".module.") + "." + n.name
}

func (g *Graph) addResources(m *Module, file File, providers map[string]string) {
	for _, block := range ResourceBlocks(file.Body) {
		name := strings.Join(block.Labels, ".")
		n := node{m.Key, strings.TrimPrefix(block.Type+"."+name, "resource.")}
		g.edges[n] = append(g.edges[n], node{m.Key, moduleStart})
		g.edges[node{m.Key, moduleEnd}] = append(g.edges[node{m.Key, moduleEnd}], n)
		g.refer(n, m.Key, referencesIn(block.Body))
		if block.Type == "action" {
			continue
		}
		named := Attribute(block.Body, "provider")
		if _, isOverride := g.providers[n]; named != nil || !isOverride {
			_, alias := providerReference(named)
			g.providers[n] = providerNode(m, providers[block.Type+"."+name], alias)
		}
		if block.Type != "resource" {
			continue
		}
		resource := g.resources[n]
		resource.Provider = m.Providers[providers["resource."+name]].Source
		for _, provisioner := range Blocks(block.Body, "provisioner", "type") {
			when := Attribute(provisioner.Body, "when")
			resource.Provisioned = resource.Provisioned || when == nil || !slices.Equal(reference(when), []string{"destroy"})
		}
		for _, lifecycle := range Blocks(block.Body, "lifecycle") {
			resource.read(lifecycle.Body)
		}
		for _, trigger := range resource.TriggeredBy {
			g.triggers[node{m.Key, trigger}] = true
		}
		g.resources[n] = resource
	}
}

func (g *Graph) addValues(m *Module, body hcl.Body) {
	for _, block := range Blocks(body, "locals") {
		attributes, _ := block.Body.JustAttributes()
		for name, attribute := range attributes {
			g.refer(node{m.Key, "local." + name}, m.Key, referencesOf(attribute))
		}
	}
	for _, block := range Blocks(body, "output", "name") {
		n := node{m.Key, "output." + block.Labels[0]}
		g.edges[n] = append(g.edges[n], node{m.Key, moduleStart})
		g.refer(n, m.Key, referencesIn(block.Body))
	}
	for _, block := range Blocks(body, "module", "name") {
		child := childKey(m.Key, block.Labels[0])
		g.edges[node{child, moduleStart}] = append(g.edges[node{child, moduleStart}], node{m.Key, moduleStart})
		g.edges[node{m.Key, moduleEnd}] = append(g.edges[node{m.Key, moduleEnd}], node{child, moduleEnd})
		attributes, _ := block.Body.JustAttributes()
		for name, attribute := range attributes {
			n := node{child, "var." + name}
			if name == "count" || name == "for_each" || name == "depends_on" {
				n.name = moduleStart
			}
			g.edges[node{child, moduleEnd}] = append(g.edges[node{child, moduleEnd}], n)
			g.refer(n, m.Key, referencesOf(attribute))
		}
	}
}

func childKey(parent, call string) string { return strings.TrimPrefix(parent+"."+call, ".") }

func parentKey(key string) string { return key[:max(strings.LastIndex(key, "."), 0)] }

// refer adds an edge for each reference that is made in a module. One that names no
// node, such as each.key, leads nowhere.
func (g *Graph) refer(from node, module string, references [][]string) {
	for _, names := range references {
		names = append(names, "", "")
		to := node{module, names[0] + "." + names[1]}
		switch names[0] {
		case "data", "ephemeral":
			to.name += "." + names[2]
		case "module":
			to = node{childKey(module, names[1]), moduleEnd}
			if child := g.modules[to.module]; child != nil && child.Outputs[names[2]] != nil {
				to.name = "output." + names[2]
			}
		}
		g.edges[from] = append(g.edges[from], to)
	}
}

func referencesIn(body hcl.Body) (references [][]string) {
	attributes, _ := body.JustAttributes() // in JSON these are the blocks too
	for _, attribute := range attributes {
		references = append(references, referencesOf(attribute)...)
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, block := range native.Blocks {
			references = append(references, referencesIn(block.Body)...)
		}
	}
	return references
}

func referencesOf(attribute *hcl.Attribute) (references [][]string) {
	if attribute.Name == "depends_on" {
		items, _ := hcl.ExprList(attribute.Expr)
		for _, item := range items {
			if names := reference(item); len(names) > 0 {
				references = append(references, names)
			}
		}
		return references
	}
	for _, steps := range attribute.Expr.Variables() {
		references = append(references, namesIn(&hclsyntax.ScopeTraversalExpr{Traversal: steps}))
	}
	return references
}
