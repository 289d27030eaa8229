package scan

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// unknown stands for the part of a text that cannot be evaluated.
const unknown = "tfsafe-unknown"

// maxHops bounds a walk through local values, which may form a cycle.
const maxHops = 16

// Local values can refer to each other in a chain of any length, and each can be
// twice the size of the one before. Past these limits a value counts as unknown.
const (
	maxChain     = 100
	maxValueSize = 1 << 20
)

// scope evaluates what a module's expressions are before anything runs. What
// depends on a resource, or fails, is unknown.
type scope struct {
	*scanner
	module *tfconfig.Module
	parent *scope
	self   block
	values map[string]cty.Value // of variables and local values, as they are asked for
}

func (s *scanner) newScope(module *tfconfig.Module) *scope {
	scope := &scope{scanner: s, module: module, values: map[string]cty.Value{}}
	scope.parent = s.scopes[module.Key[:max(strings.LastIndex(module.Key, "."), 0)]]
	s.scopes[module.Key] = scope
	return scope
}

func (s *scope) within(resource block) *scope {
	inner := *s
	inner.self = resource
	return &inner
}

func named(module *tfconfig.Module, blockType, name string) (found block) {
	for _, file := range module.Files {
		for _, layer := range tfconfig.Blocks(file.Body, blockType, "name") {
			if layer.Labels[0] == name {
				found = append(found, layer)
			}
		}
	}
	return found
}

// call returns the module block that calls this module.
func (s *scope) call() block {
	if s.parent == nil {
		return nil
	}
	return named(s.parent.module, "module", s.module.Key[strings.LastIndex(s.module.Key, ".")+1:])
}

func (s *scope) local(name string) hcl.Expression {
	var layers block
	for _, file := range s.module.Files {
		layers = append(layers, tfconfig.Blocks(file.Body, "locals")...)
	}
	return layers.attribute(name)
}

// evaluate returns null for an absent expression.
func (s *scope) evaluate(expr hcl.Expression) cty.Value {
	if expr == nil {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	objects := map[string]map[string]cty.Value{}
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: s.functionsFor(expr)}
	for _, traversal := range expr.Variables() {
		root, name := reference(traversal)
		if ctx.Variables[root] = cty.DynamicVal; name != "" {
			if objects[root] == nil {
				objects[root] = map[string]cty.Value{}
			}
			objects[root][name] = s.lookup(root, name)
		}
	}
	for root, attributes := range objects {
		ctx.Variables[root] = cty.ObjectVal(attributes)
	}
	value, diags := expr.Value(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return value
}

func reference(traversal hcl.Traversal) (root, name string) {
	if len(traversal) > 1 {
		if step, ok := traversal[1].(hcl.TraverseAttr); ok {
			name = step.Name
		}
	}
	return traversal.RootName(), name
}

func (s *scope) lookup(root, name string) cty.Value {
	key := root + "." + name
	if value, seen := s.values[key]; seen {
		return value
	}
	value := cty.DynamicVal
	s.chain++
	defer func() { s.chain-- }()
	switch {
	case s.chain > maxChain, s.withholds(root, name):
		return value
	case key == "path.module":
		return cty.StringVal(s.relative(s.module.Dir))
	case key == "path.root":
		return cty.StringVal(".")
	case key == "path.cwd":
		return cty.StringVal(filepath.ToSlash(s.workingDir()))
	case key == "self.triggers" || key == "self.input" || key == "self.triggers_replace":
		return s.within(nil).evaluate(s.self.attribute(name))
	case root == "var":
		s.values[key] = value // ends a cycle
		value = s.variable(name)
		if s.exact != nil {
			value = s.asDeclared(name, value)
		}
	case root == "local":
		s.values[key] = value
		value = s.evaluate(s.local(name))
	}
	if isHuge(value) {
		value = cty.DynamicVal
	}
	s.values[key] = value
	return value
}

func isHuge(value cty.Value) bool {
	const sizeOfAnyValue = 16
	size := 0
	for _, part := range cty.DeepValues(value) {
		if size += sizeOfAnyValue; part.Type() == cty.String && part.IsKnown() && !part.IsNull() {
			size += len(part.AsString())
		}
		if size > maxValueSize {
			return true
		}
	}
	return false
}

func (s *scope) variable(name string) cty.Value {
	declaration := named(s.module, "variable", name)
	value, given := cty.NilVal, false
	if expr := s.call().attribute(name); expr != nil {
		value, given = s.parent.evaluate(expr), true
	} else if s.parent == nil && s.Variable != nil {
		value, given = s.Variable(name)
	}
	nullable, _ := tfconfig.Text(declaration.attribute("nullable"))
	if given && (!value.IsNull() || nullable != "false") {
		return value
	}
	if expr := declaration.attribute("default"); expr != nil {
		if value, diags := expr.Value(nil); !diags.HasErrors() {
			return value
		}
	}
	return cty.DynamicVal
}

func (s *scope) hasInstances(b block) (some, known bool) {
	if expr := b.attribute("count"); expr != nil {
		count, known := asText(s.evaluate(expr))
		return count != "0", known && count != ""
	}
	if expr := b.attribute("for_each"); expr != nil {
		each := s.evaluate(expr)
		known = each.IsWhollyKnown() && !each.IsNull() && each.CanIterateElements()
		return known && each.LengthInt() > 0, known
	}
	return true, true
}

// asText reads null as the empty text.
func asText(value cty.Value) (text string, known bool) {
	value, err := convert.Convert(value, cty.String)
	switch {
	case err != nil || !value.IsKnown():
		return unknown, false
	case value.IsNull():
		return "", true
	}
	return value.AsString(), true
}

// definition returns the expression of the local value that expr is, or nil.
func (s *scope) definition(expr hcl.Expression) hcl.Expression {
	if expr, ok := expr.(*hclsyntax.ScopeTraversalExpr); ok && len(expr.Traversal) == 2 {
		if root, name := reference(expr.Traversal); root == "local" {
			return s.local(name)
		}
	}
	return nil
}

// text evaluates as much of a string as it can, with unknown for the rest.
func (s *scope) text(expr hcl.Expression, hops int) string {
	text, known := asText(s.evaluate(expr))
	if known || hops > maxHops {
		return text
	}
	if template, ok := expr.(*hclsyntax.TemplateExpr); ok {
		var out strings.Builder
		for _, part := range template.Parts {
			out.WriteString(s.text(part, hops+4)) // a template branches, so it costs more hops
		}
		return out.String()
	}
	if definition := s.definition(expr); definition != nil {
		return s.text(definition, hops+1)
	}
	return unknown
}

// words evaluates each element of a list as text does. It leaves out empty elements.
func (s *scope) words(expr hcl.Expression, hops int) (words []string) {
	value := s.evaluate(expr)
	tuple, isTuple := expr.(*hclsyntax.TupleConsExpr)
	call, isCall := expr.(*hclsyntax.FunctionCallExpr)
	switch {
	case value.IsNull():
	case hops > maxHops:
		return []string{unknown}
	case isTuple:
		for _, element := range tuple.Exprs {
			words = append(words, s.text(element, hops))
		}
	case value.IsKnown() && value.CanIterateElements():
		for _, element := range value.AsValueSlice() {
			text, _ := asText(element)
			words = append(words, text)
		}
	case isCall && call.Name == "concat" && !call.ExpandFinal:
		for _, list := range call.Args {
			words = append(words, s.words(list, hops+4)...)
		}
	case s.definition(expr) != nil:
		return s.words(s.definition(expr), hops+1)
	default:
		return []string{unknown}
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

// functionsFor makes each function that is not implemented return unknown, so
// that the rest of the expression still counts.
func (s *scope) functionsFor(expr hcl.Expression) map[string]function.Function {
	if s.functions == nil {
		s.functions = knownFunctions(s.workingDir(), s.OS)
	}
	if node, ok := expr.(hclsyntax.Node); ok {
		_ = hclsyntax.VisitAll(node, func(node hclsyntax.Node) hcl.Diagnostics {
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
				if _, known := s.functions[call.Name]; !known {
					s.functions[call.Name] = unknownFunction()
				}
			}
			return nil
		})
	}
	return s.functions
}
