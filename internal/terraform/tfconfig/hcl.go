package tfconfig

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Blocks returns body's blocks of one type, in native or JSON syntax. It
// passes over malformed ones, which Terraform reports better.
func Blocks(body hcl.Body, blockType string, labels ...string) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{
		Blocks: []hcl.BlockHeaderSchema{{Type: blockType, LabelNames: labels}},
	})
	return content.Blocks
}

// Attribute returns the expression of body's named argument, or nil.
func Attribute(body hcl.Body, name string) hcl.Expression {
	// PartialContent would copy the body, and this is asked several times of every block.
	if native, isNative := body.(*hclsyntax.Body); isNative {
		if attr := native.Attributes[name]; attr != nil {
			return attr.Expr
		}
		return nil
	}
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attr := content.Attributes[name]; attr != nil {
		return attr.Expr
	}
	return nil
}

// Text evaluates a constant expression as a string.
func Text(expr hcl.Expression) (string, bool) {
	if expr == nil {
		return "", false
	}
	value, diags := expr.Value(nil)
	if diags.HasErrors() {
		return "", false
	}
	value, err := convert.Convert(value, cty.String)
	if err != nil || value.IsNull() || !value.IsKnown() {
		return "", false
	}
	return value.AsString(), true
}

// setText and setFlag leave the target alone when the argument is absent, which
// is how an override file merges.
func setText(target *string, body hcl.Body, name string) {
	if expr := Attribute(body, name); expr != nil {
		*target, _ = Text(expr)
	}
}

func setFlag(target *bool, body hcl.Body, name string) {
	if text, ok := Text(Attribute(body, name)); ok {
		*target = text == "true"
	}
}
