package tfconfig

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
)

// reference returns the names in a reference such as module.a[each.key].aws_vpc.b,
// without its keys. JSON, and the old form of native syntax, put it in a string.
func reference(expr hcl.Expression) []string {
	if text, ok := Text(expr); ok {
		if inner, wrapped := strings.CutPrefix(text, "${"); wrapped {
			text = strings.TrimSuffix(inner, "}")
		}
		var err error
		if expr, err = hclfile.ParseExpression([]byte(text)); err != nil {
			return nil
		}
	}
	return namesIn(expr)
}

func namesIn(expr hcl.Expression) (names []string) {
	var steps hcl.Traversal
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		steps = e.Traversal
	case *hclsyntax.RelativeTraversalExpr:
		names, steps = namesIn(e.Source), e.Traversal
	case *hclsyntax.LiteralValueExpr:
		if e.Val.IsNull() { // which is also a provider's name
			return []string{"null"}
		}
	case *hclsyntax.IndexExpr:
		return namesIn(e.Collection)
	case *hclsyntax.TemplateWrapExpr:
		return namesIn(e.Wrapped)
	}
	for _, step := range steps {
		switch s := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, s.Name)
		case hcl.TraverseAttr:
			names = append(names, s.Name)
		}
	}
	return names
}

// providerReference splits aws.west, also with OpenTofu's instance key.
func providerReference(expr hcl.Expression) (name, alias string) {
	names := append(reference(expr), "", "")
	return names[0], names[1]
}
