package scan

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Exact is an [Evaluator] that gives a value only if Terraform is sure to get the same.
type Exact struct{ scope *scope }

type exactness struct{ workingDir string }

// Exacts returns one for each of the request's modules, in their order. workingDir is Root as
// Terraform will spell it.
func Exacts(request Request, workingDir string) (exacts []Exact) {
	s := &scanner{Request: request, scopes: map[string]*scope{}, exact: &exactness{workingDir}}
	for _, module := range request.Modules {
		exacts = append(exacts, Exact{s.newScope(module)})
	}
	return exacts
}

// Text evaluates a string, and reads null as the empty one. The caller must see to it that no for
// expression or dynamic block around expr has given another meaning to var, local or path.
func (e Exact) Text(expr hcl.Expression) (text string, sure bool) {
	for _, traversal := range expr.Variables() {
		if root := traversal.RootName(); root != "var" && root != "local" && root != "path" {
			return "", false
		}
	}
	return asText(e.scope.evaluate(expr))
}

func (s *scanner) workingDir() string {
	if s.exact != nil {
		return s.exact.workingDir
	}
	return s.Root
}

// asDeclared converts a variable's value as Terraform does. It knows only the primitive types,
// since the others can fill in attributes and change the order of elements. Nor does it know a
// variable with an override, whose default is converted once for each type that it is given.
func (s *scope) asDeclared(name string, value cty.Value) cty.Value {
	variable := s.module.Variables[name]
	if variable == nil || len(named(s.module, "variable", name)) > 1 {
		return cty.DynamicVal
	}
	types := map[string]cty.Type{"": cty.DynamicPseudoType, "any": cty.DynamicPseudoType, "string": cty.String, "number": cty.Number, "bool": cty.Bool}
	declared, known := types[variable.Type]
	if !known || !value.IsNull() && !value.Type().IsPrimitiveType() {
		return cty.DynamicVal
	}
	converted, err := convert.Convert(value, declared)
	if err != nil {
		return cty.DynamicVal
	}
	return converted
}
