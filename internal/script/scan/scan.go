// Package scan finds the programs that a module tree starts through the
// external data source and local-exec, and says how each would start.
package scan

import (
	"bytes"
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/platform"
)

// Request describes a module tree, and where it is to run.
type Request struct {
	// Modules has each module after the one that calls it.
	Modules []*tfconfig.Module
	// Root is Terraform's working directory.
	Root string
	// Variable gives the value of a variable of the first module, if it is set.
	// The value may be unknown.
	Variable func(name string) (cty.Value, bool)
	// Withholds, if set, makes unknown every secret variable, and the variables and local values whose names it picks.
	Withholds func(name string) bool

	OS           string
	Env          []string
	Interpreters map[string][]string
	POSIXShell   bool
}

// Scan lists the sites in the order of the modules. A module that mentions neither
// "external" nor "local-exec" is not examined.
func Scan(request Request) []Site {
	s := scanner{Request: request, scopes: map[string]*scope{}, scripts: map[string]platform.Choice{}}
	var sites []Site
	for _, module := range request.Modules {
		scope := s.newScope(module)
		if slices.ContainsFunc(module.Files, mayStartPrograms) {
			sites = append(sites, s.sitesOf(scope)...)
		}
	}
	return sites
}

func mayStartPrograms(file tfconfig.File) bool {
	return bytes.Contains(file.Bytes, []byte("external")) || bytes.Contains(file.Bytes, []byte("local-exec"))
}

type scanner struct {
	Request
	scopes    map[string]*scope          // by module key
	scripts   map[string]platform.Choice // by directory
	functions map[string]function.Function
	chain     int        // how many references are being followed
	exact     *exactness // nil if a likely value will do
}

// block is a block with its overrides, in the order in which they apply.
type block []*hcl.Block

func (b block) attribute(name string) hcl.Expression {
	for _, layer := range slices.Backward(b) {
		if expr := tfconfig.Attribute(layer.Body, name); expr != nil {
			return expr
		}
	}
	return nil
}

// provisioners returns those of the last layer that has any, which replace all others.
func (b block) provisioners() hcl.Blocks {
	for _, layer := range slices.Backward(b) {
		if found := tfconfig.Blocks(layer.Body, "provisioner", "type"); len(found) > 0 {
			return found
		}
	}
	return nil
}

// merged gathers a module's blocks that have the same type and labels.
func merged(module *tfconfig.Module, list func(hcl.Body) hcl.Blocks) []block {
	var blocks []block
	index := map[string]int{}
	for _, file := range module.Files {
		for _, layer := range list(file.Body) {
			key := address(layer)
			if i, seen := index[key]; seen && file.Override {
				blocks[i] = append(blocks[i], layer)
			} else {
				index[key], blocks = len(blocks), append(blocks, block{layer})
			}
		}
	}
	return blocks
}

func address(b *hcl.Block) string {
	return strings.TrimPrefix(strings.Join(append([]string{b.Type}, b.Labels...), "."), "resource.")
}

func (s *scanner) sitesOf(scope *scope) (sites []Site) {
	for _, b := range merged(scope.module, func(body hcl.Body) hcl.Blocks {
		return append(tfconfig.ResourceBlocks(body), tfconfig.Blocks(body, "removed")...)
	}) {
		if b[0].Type == "data" && b[0].Labels[0] == "external" {
			if provider := stockProvider(scope.module, b); provider != "" && b.attribute("program") != nil {
				site := s.newSite(External, scope, b, b.attribute("program"))
				site.Provider = provider
				s.examineExternal(&site, scope, b)
				sites = append(sites, site)
			}
		}
		for _, provisioner := range b.provisioners() {
			settings := block{provisioner}
			if provisioner.Labels[0] != "local-exec" || settings.attribute("command") == nil {
				continue
			}
			site := s.newSite(LocalExec, scope, b, settings.attribute("command"))
			site.OnDestroy = keyword(settings.attribute("when")) == "destroy"
			site.Unavoidable = site.Unavoidable && b[0].Type != "removed" && keyword(settings.attribute("on_failure")) != "continue"
			s.examineLocalExec(&site, scope.within(b), settings)
			sites = append(sites, site)
		}
	}
	slices.SortStableFunc(sites, func(a, b Site) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return sites
}

func keyword(expr hcl.Expression) string {
	if expr == nil {
		return ""
	}
	quoted, _ := tfconfig.Text(expr)
	return cmp.Or(hcl.ExprAsKeyword(expr), quoted)
}

// stockProvider returns "" for a provider that only shares the stock one's name.
func stockProvider(module *tfconfig.Module, b block) string {
	name := "external"
	if expr := b.attribute("provider"); expr != nil {
		if reference, diags := hcl.AbsTraversalForExpr(expr); !diags.HasErrors() {
			name = reference.RootName()
		}
	}
	if provider := module.Providers[name]; provider != nil && path.Base(provider.Source) == "external" {
		if namespace := path.Base(path.Dir(provider.Source)); namespace == "hashicorp" || namespace == "opentofu" {
			return provider.Source
		}
	}
	return ""
}

func (s *scanner) newSite(kind Kind, scope *scope, b block, at hcl.Expression) Site {
	site := Site{Kind: kind, Address: address(b[0]), File: s.relative(at.Range().Filename), Line: at.Range().Start.Line}
	if key := scope.module.Key; key != "" {
		site.Address = "module." + strings.ReplaceAll(key, ".", ".module.") + "." + site.Address
	}
	site.Unavoidable = true
	for ; scope != nil; scope, b = scope.parent, scope.call() { // the block, then each call on the way to it
		some, known := scope.hasInstances(b)
		site.Disabled = site.Disabled || known && !some
		site.Unavoidable = site.Unavoidable && known && some
	}
	return site
}

func (s *scanner) relative(file string) string {
	if relative, err := filepath.Rel(s.Root, file); err == nil {
		file = relative
	}
	return filepath.ToSlash(file)
}
