// Package tfconfig reads what tfsafe needs to know of a module without running
// Terraform: its interface, calls, providers and backend.
//
// It is lenient. Whatever parses is accepted, and validation is left to Terraform.
package tfconfig

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
)

// Module is one directory of configuration, with override files merged.
type Module struct {
	// Key is the dotted path of calls from the root, which has the empty key.
	Key   string
	Dir   string
	Files []File

	// RequiredVersion holds every required_version. OpenTofuVersion holds those of
	// .tofu files, and what language blocks ask of OpenTofu.
	RequiredVersion, OpenTofuVersion []string

	Variables map[string]*Variable
	Outputs   map[string]*Output
	Calls     map[string]*Call
	// Providers holds every provider that is declared or implied, by local name.
	Providers map[string]*Provider
	// Backend is nil if there is neither a backend nor a cloud block.
	Backend *Backend
	// Encrypts is set if there is a block for OpenTofu's state encryption.
	Encrypts bool

	tofu bool
}

// Variable is an input variable.
type Variable struct {
	Type        string // as written; empty if not given
	Description string
	Default     hcl.Expression // nil if the variable is required
	Sensitive   bool
	Ephemeral   bool
}

// Secret reports whether the module asks for the variable's value to be hidden.
func (v *Variable) Secret() bool { return v.Sensitive || v.Ephemeral }

// TakesText reports whether Terraform takes a TF_VAR_ for the variable as it stands.
func (v *Variable) TakesText() bool {
	return slices.Contains([]string{"", "string", "number", "bool"}, v.Type)
}

// HasAttribute reports whether the variable's type is an object with that attribute.
func (v *Variable) HasAttribute(name string) bool {
	expr, err := hclfile.ParseExpression([]byte(v.Type))
	if err != nil {
		return false
	}
	declared, _, diags := typeexpr.TypeConstraintWithDefaults(expr)
	return !diags.HasErrors() && declared.IsObjectType() && declared.HasAttribute(name)
}

// Accepts reports whether a value in the form of decoded JSON fits the variable's type, or that cannot be told.
func (v *Variable) Accepts(value any) bool {
	expr, err := hclfile.ParseExpression([]byte(v.Type))
	if err != nil {
		return true
	}
	declared, _, diags := typeexpr.TypeConstraintWithDefaults(expr)
	encoded, _ := json.Marshal(value) // It has come from JSON.
	var decoded ctyjson.SimpleJSONValue
	if diags.HasErrors() || decoded.UnmarshalJSON(encoded) != nil {
		return true
	}
	_, err = convert.Convert(decoded.Value, declared)
	return err == nil
}

// Convert returns a value in the variable's type, or as it is if it does not fit. Terraform reports that.
func (v *Variable) Convert(value cty.Value) cty.Value {
	expr, err := hclfile.ParseExpression([]byte(v.Type))
	if err != nil {
		return value
	}
	declared, _, diags := typeexpr.TypeConstraintWithDefaults(expr)
	converted, err := convert.Convert(value, declared)
	if diags.HasErrors() || err != nil {
		return value
	}
	return converted
}

// Output is an output value.
type Output struct {
	Description string
	Sensitive   bool
	Ephemeral   bool
}

// Call is a module block. Source and Version are empty if they are not constants.
type Call struct {
	Source  string
	Version string
	// Computed is set if one of them is made from variables or local values.
	Computed bool
	// Position is the block's file and line.
	Position string
}

// Local reports whether the called module is a directory of the same package.
func (c *Call) Local() bool {
	return strings.HasPrefix(c.Path(), "./") || strings.HasPrefix(c.Path(), "../")
}

// Path is a local source, with slashes.
func (c *Call) Path() string { return strings.ReplaceAll(c.Source, `\`, "/") }

// Backend is a backend block, or a cloud block with the type "cloud".
type Backend struct {
	Type string
	Body hcl.Body
}

// Load reads the module in dir, as OpenTofu would if tofu is set.
func Load(ctx context.Context, dir string, tofu bool) (*Module, error) {
	return load(measuring(ctx, 0, func() error { return Measure(ctx, dir, tofu) }), dir, tofu)
}

func load(parse parseFunc, dir string, tofu bool) (*Module, error) {
	files, err := readFiles(parse, dir, tofu)
	if err != nil {
		return nil, err
	}
	m := &Module{
		Dir: dir, Files: files, tofu: tofu,
		Variables: map[string]*Variable{}, Outputs: map[string]*Output{},
		Calls: map[string]*Call{}, Providers: map[string]*Provider{},
	}
	for _, file := range files {
		m.readSettings(file)
		m.readInterface(file)
	}
	if err := m.readProviders(); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Module) readSettings(file File) {
	var versions []string
	for _, settings := range Blocks(file.Body, "terraform") {
		if constraint, ok := Text(Attribute(settings.Body, "required_version")); ok {
			versions = append(versions, constraint)
			if _, ext := splitExt(filepath.Base(file.Path), true); strings.HasPrefix(ext, ".tofu") {
				m.OpenTofuVersion = append(m.OpenTofuVersion, constraint)
			}
		}
		for _, block := range Blocks(settings.Body, "backend", "type") {
			m.Backend = &Backend{Type: block.Labels[0], Body: block.Body}
		}
		m.Encrypts = m.Encrypts || len(Blocks(settings.Body, "encryption")) > 0
		for _, block := range Blocks(settings.Body, "cloud") {
			m.Backend = &Backend{Type: "cloud", Body: block.Body}
		}
	}
	for _, language := range Blocks(file.Body, "language") {
		for _, block := range Blocks(language.Body, "compatible_with") {
			if constraint, ok := Text(Attribute(block.Body, "opentofu")); ok && m.tofu {
				m.OpenTofuVersion = append(m.OpenTofuVersion, constraint)
			}
		}
	}
	if file.Override && len(versions) > 0 {
		m.RequiredVersion = nil
	}
	m.RequiredVersion = append(m.RequiredVersion, versions...)
}

func (m *Module) readInterface(file File) {
	for _, block := range Blocks(file.Body, "variable", "name") {
		variable := entry(m.Variables, block.Labels[0])
		if expr := Attribute(block.Body, "type"); expr != nil {
			variable.Type = strings.Trim(string(expr.Range().SliceBytes(file.Bytes)), `"`)
		}
		if expr := Attribute(block.Body, "default"); expr != nil {
			variable.Default = expr
		}
		setText(&variable.Description, block.Body, "description")
		setFlag(&variable.Sensitive, block.Body, "sensitive")
		setFlag(&variable.Ephemeral, block.Body, "ephemeral")
	}
	for _, block := range Blocks(file.Body, "output", "name") {
		output := entry(m.Outputs, block.Labels[0])
		setText(&output.Description, block.Body, "description")
		setFlag(&output.Sensitive, block.Body, "sensitive")
		setFlag(&output.Ephemeral, block.Body, "ephemeral")
	}
	for _, block := range Blocks(file.Body, "module", "name") {
		call := entry(m.Calls, block.Labels[0])
		setText(&call.Source, block.Body, "source")
		setText(&call.Version, block.Body, "version")
		call.Computed = call.Computed || call.Source == "" || call.Version == "" && Attribute(block.Body, "version") != nil
		call.Position = cmp.Or(call.Position, fmt.Sprintf("%s line %d", file.Path, block.DefRange.Start.Line))
	}
}

func entry[T any](m map[string]*T, name string) *T {
	if m[name] == nil {
		m[name] = new(T)
	}
	return m[name]
}
