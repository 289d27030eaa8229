package scan

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Settings returns a block's arguments and nested blocks as texts, lists and maps. Where one is
// known only as Terraform runs, it gives the values of the variables and local values that it is made from.
func (e Evaluator) Settings(body hcl.Body) map[string]any {
	settings := map[string]any{}
	attributes, _ := body.JustAttributes() // It reports blocks as errors, but still returns the arguments.
	for name, attribute := range attributes {
		settings[name] = e.scope.setting(attribute.Expr, map[string]bool{})
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, block := range native.Blocks {
			name := block.Type
			if name == "dynamic" && len(block.Labels) > 0 {
				name = block.Labels[0]
			}
			earlier, _ := settings[name].([]any)
			settings[name] = append(earlier, e.Settings(block.Body))
		}
	}
	return settings
}

func (s *scope) setting(expr hcl.Expression, followed map[string]bool) any {
	value := s.evaluate(expr)
	if value.IsKnown() {
		return plain(value)
	}
	var parts []any
	for _, traversal := range expr.Variables() {
		root, name := reference(traversal)
		part := s.evaluate(&hclsyntax.ScopeTraversalExpr{Traversal: traversal})
		switch {
		case slices.ContainsFunc(traversal, s.withholdsStep):
		case part.IsKnown():
			parts = append(parts, plain(part))
		case root == "local" && !followed[name] && len(followed) < maxChain && s.local(name) != nil:
			followed[name] = true
			parts = append(parts, s.setting(s.local(name), followed))
		}
	}
	return parts
}

func (s *scope) withholds(root, name string) bool {
	if s.Withholds == nil {
		return false
	}
	variable := s.module.Variables[name]
	return s.Withholds(name) || root == "var" && variable != nil && variable.Secret()
}

func (s *scope) withholdsStep(step hcl.Traverser) bool {
	attribute, named := step.(hcl.TraverseAttr)
	return named && s.Withholds != nil && s.Withholds(attribute.Name)
}

// plain gives nil for what is null or not known.
func plain(value cty.Value) any {
	switch kind := value.Type(); {
	case !value.IsKnown() || value.IsNull():
		return nil
	case kind.IsObjectType() || kind.IsMapType():
		object := map[string]any{}
		for key, item := range value.AsValueMap() {
			object[key] = plain(item)
		}
		return object
	case value.CanIterateElements():
		var list []any
		for _, item := range value.AsValueSlice() {
			list = append(list, plain(item))
		}
		return list
	default:
		text, _ := asText(value)
		return text
	}
}
