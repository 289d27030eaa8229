package tfvalue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
	"github.com/tfsafe/tfsafe/internal/text"
)

// jsonComment is the key of a comment in a JSON file's outermost object.
const jsonComment = "//"

// FromCRLF is a variable's value that has the CRLF line ends of a heredoc in it. Terraform keeps
// those, and releases up to 042ba5d read them as LF. It encodes as the value itself.
type FromCRLF struct{ value any }

// MarshalJSON implements [json.Marshaler].
func (f FromCRLF) MarshalJSON() ([]byte, error) { return json.Marshal(f.value) }

// ReadFile reads a file of variables or backend settings, as JSON if its name or first
// character shows that, and else as HCL. Errors give the line, never its text.
//
// A file that Terraform reads has the same values here, or is refused. Of the others it takes those
// that have only one meaning: in UTF-16, with CR as the line end, or with one block for an object.
func ReadFile(path string) (map[string]any, error) { return unmarked(ReadVariables(path)) }

// ParseFile is like ReadFile, for the content of a file of that name.
func ParseFile(name string, data []byte) (map[string]any, error) {
	return unmarked(ParseVariables(name, data))
}

func unmarked(values map[string]any, err error) (map[string]any, error) {
	for name, value := range values {
		if marked, isMarked := value.(FromCRLF); isMarked {
			values[name] = marked.value
		}
	}
	return values, err
}

// ReadVariables is like ReadFile, but returns a [FromCRLF] for each value that is one.
func ReadVariables(path string) (map[string]any, error) {
	data, err := bounded.ReadFile(path, hclfile.MaxSize)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	return ParseVariables(path, data)
}

// ParseVariables is like ReadVariables, for the content of a file of that name.
func ParseVariables(name string, data []byte) (map[string]any, error) {
	if len(data) > hclfile.MaxSize {
		return nil, fault.Invalid.Errorf("%s is larger than %d MiB: check that it is a file of values", name, hclfile.MaxSize>>20)
	}
	data, err := text.Decode(data)
	if err != nil {
		return nil, fault.Invalid.Errorf("%s: %w", name, err)
	}
	parse := parseWithAnyLineEnds
	if IsJSON(name, data) {
		parse = parseJSON
	}
	values, err := parse(data)
	if err != nil {
		return nil, fault.Invalid.Errorf("%s: %w", name, err)
	}
	return values, nil
}

// IsJSON reports whether [ParseFile] reads a file as JSON.
func IsJSON(name string, data []byte) bool {
	converted, _ := text.Convert(data) // Parsing reports the damage.
	start := bytes.TrimSpace(converted)
	return strings.HasSuffix(name, ".json") || len(start) > 0 && (start[0] == '{' || start[0] == '[')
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
	delete(values, jsonComment)
	return values, checkKeys(data)
}

// parseWithAnyLineEnds reads the text as it is, and compares that with what it says with LF line ends.
func parseWithAnyLineEnds(data []byte) (map[string]any, error) {
	values, err := parseHCL(data)
	if !bytes.Contains(data, []byte("\r")) {
		return values, err
	}
	withoutCRLF := bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	withLF, lfErr := parseHCL(bytes.ReplaceAll(withoutCRLF, []byte("\r"), []byte("\n")))
	if err != nil {
		return withLF, lfErr
	}
	for _, name := range slices.Sorted(maps.Keys(withLF)) {
		if reflect.DeepEqual(values[name], withLF[name]) {
			continue
		}
		// To Terraform, a comment goes on past a CR that stands alone.
		if bytes.Contains(withoutCRLF, []byte("\r")) {
			return nil, fmt.Errorf("%q depends on whether a CR alone ends a line, which to Terraform it does not: save the file with LF line ends", name)
		}
		values[name] = FromCRLF{values[name]}
	}
	return values, nil
}

func parseHCL(data []byte) (map[string]any, error) {
	body, err := hclfile.ParseValues(slices.Concat(data, []byte("\n")), "")
	if err != nil {
		return nil, summary(err)
	}
	if err := checkBlocks(body.(*hclsyntax.Body)); err != nil { //nolint:forcetypeassert // it is native syntax
		return nil, err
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
	if diags[0].Summary == "Attribute redefined" { // whose detail has only the name and a position
		name, _, _ := strings.Cut(strings.TrimPrefix(diags[0].Detail, "The argument "), " ")
		return fmt.Errorf("line %d: %s is given twice: keep one", line, name)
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
