package tfvalue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
	"github.com/tfsafe/tfsafe/internal/text"
)

// ReadFile reads a file of variables or backend settings, as JSON if its name or first
// character shows that, and else as HCL. Errors give the line, never its text.
func ReadFile(path string) (map[string]any, error) {
	data, err := text.ReadFile(path, hclfile.MaxSize)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	parse := parseHCL
	if text := bytes.TrimSpace(data); strings.HasSuffix(path, ".json") || len(text) > 0 && (text[0] == '{' || text[0] == '[') {
		parse = parseJSON
	}
	values, err := parse(data)
	if err != nil {
		return nil, fault.Invalid.Errorf("%s: %w", path, err)
	}
	return values, nil
}

func parseJSON(data []byte) (map[string]any, error) {
	if err := hclfile.CheckJSON(data); err != nil {
		return nil, err
	}
	value, err := Decode(data)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
		return nil, fmt.Errorf("line %d is not valid JSON: look for a comment, a trailing comma or the wrong quotes", line)
	} else if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("it is empty: write {} if that is meant")
	} else if err != nil {
		return nil, fmt.Errorf("it is not one whole JSON document: %w", err)
	}
	values, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("it must hold one JSON object, from names to values")
	}
	delete(values, "//") // a comment, to Terraform
	return values, nil
}

func parseHCL(data []byte) (map[string]any, error) {
	// Line ends inside a heredoc would otherwise become part of the value.
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	body, err := hclfile.ParseValues(append(data, '\n'), "")
	if err != nil {
		return nil, summary(err)
	}
	values, diags := Constants(body)
	if diags.HasErrors() {
		return nil, summary(diags)
	}
	return values, nil
}

// ParseExpression evaluates a constant in HCL, such as ["a", 1].
func ParseExpression(text string) (any, error) {
	expr, err := hclfile.ParseExpression([]byte(text))
	if err != nil {
		return nil, summary(err)
	}
	value, diags := expr.Value(nil)
	if diags.HasErrors() {
		return nil, summary(diags)
	}
	return fromCty(value), nil
}

// Constant returns the value of an expression, or nil if it has none by itself.
func Constant(expr hcl.Expression) any {
	if expr == nil {
		return nil
	}
	value, _ := expr.Value(nil) // after an error the value is unknown, which gives nil
	return fromCty(value)
}

// summary leaves out the detail of a syntax error, which can quote the input.
func summary(err error) error {
	diags, ok := errors.AsType[hcl.Diagnostics](err)
	if !ok {
		return err
	}
	line := 1
	if diags[0].Subject != nil {
		line = diags[0].Subject.Start.Line
	}
	return fmt.Errorf(`line %d: %s: write constants, with text in double quotes, as in name = "value"`, line, diags[0].Summary)
}

// Constants returns body's arguments, and its blocks as maps. Those that are not
// constant are left out, and reported.
func Constants(body hcl.Body) (map[string]any, hcl.Diagnostics) {
	var all hcl.Diagnostics
	values := map[string]any{}
	attributes, _ := body.JustAttributes() // it reports blocks as errors, but still returns the arguments
	for name, attribute := range attributes {
		value, diags := attribute.Expr.Value(nil)
		if all = all.Extend(diags); !diags.HasErrors() {
			values[name] = fromCty(value)
		}
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, block := range native.Blocks {
			nested, diags := Constants(block.Body)
			values[block.Type], all = nested, all.Extend(diags)
		}
	}
	return values, all
}

func fromCty(value cty.Value) any {
	switch kind := value.Type(); {
	case value.IsNull() || !value.IsKnown():
		return nil
	case kind == cty.String:
		return value.AsString()
	case kind == cty.Bool:
		return value.True()
	case kind == cty.Number:
		format := byte('f')
		if exponent := value.AsBigFloat().MantExp(nil); exponent > 4096 || exponent < -4096 {
			format = 'e'
		}
		return json.Number(value.AsBigFloat().Text(format, -1))
	case kind.IsObjectType() || kind.IsMapType():
		object := map[string]any{}
		for key, item := range value.AsValueMap() {
			object[key] = fromCty(item)
		}
		return object
	default:
		list := []any{}
		for _, item := range value.AsValueSlice() {
			list = append(list, fromCty(item))
		}
		return list
	}
}
