package inputs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// VarLayer has the fields of the root package's, which documents them.
type VarLayer struct {
	File string
	Data []byte
	Vars map[string]any

	Secret bool
}

// VarText stands for the root package's.
type VarText string

// layer is one source of variables, as far as it can be read without the module.
type layer struct {
	// file is empty unless the source is one. variables is nil if only the module can have that file.
	file      string
	variables map[string]variable
	// missing is set for a file that lacks its outputs. Like one that does not exist, it holds up no call that needs no module.
	missing error
	secret  bool
}

// variable is a value whose meaning may still depend on how the module declares it.
type variable struct {
	// given is the caller's own value, and value that in the form of decoded JSON.
	given, value any
	// output is set if a file gives the value in the form in which outputs are printed.
	output *printedOutput
}

// readLayers reads each file outside the module, and does so once, since it may be a pipe.
func (in *Inputs) readLayers() error {
	var given []VarLayer
	for _, path := range in.Given.VarFiles {
		if path == "" {
			return fault.Invalid.Errorf("VarFiles has an empty path: name a file, or leave it out")
		}
		given = append(given, VarLayer{File: path})
	}
	for i, source := range slices.Concat(given, in.Given.VarLayers, []VarLayer{{Vars: in.Given.Vars}}) {
		variables, err := in.readLayer(source, fmt.Sprintf("VarLayers[%d]", i-len(given)))
		if err != nil && !errors.Is(err, errNoOutputs) {
			return err
		}
		in.layers = append(in.layers, layer{file: source.File, variables: variables, missing: err, secret: source.Secret})
	}
	return nil
}

func (in *Inputs) readLayer(source VarLayer, name string) (map[string]variable, error) {
	switch {
	case source.File != "" && source.Data != nil, source.Vars != nil && (source.File != "" || source.Data != nil):
		return nil, fault.Invalid.Errorf("%s sets more than one of File, Data and Vars: give each a layer of its own", name)
	case source.Data != nil:
		return in.parseVariables(name, source.Data)
	case source.File == "":
		return in.variablesOf(source.Vars)
	case mayBeInModule(source.File):
		return nil, nil
	}
	data, err := ReadVarFile(source.File)
	if err != nil {
		return nil, err
	}
	return in.parseVariables(source.File, data)
}

// ReadVarFile returns the content of a file of variables. It refuses an empty pipe, which a command that has died leaves.
func ReadVarFile(path string) ([]byte, error) {
	info, statErr := os.Stat(path)
	data, err := bounded.ReadFile(path, hclfile.MaxSize)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	if len(data) == 0 && statErr == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return nil, fault.Invalid.Errorf("%s is a pipe into which nothing was written, so %w: "+
			"check the command that writes it, or have that print {}", path, errNoOutputs)
	}
	return data, nil
}

func (in *Inputs) parseVariables(name string, data []byte) (map[string]variable, error) {
	values, err := tfvalue.ParseVariables(name, data)
	if err != nil {
		return nil, err
	}
	if !tfvalue.IsJSON(name, data) { // No command prints its outputs in HCL.
		return in.variablesOf(values)
	}
	values, isReport, err := outputsOfReport(name, values)
	if err != nil {
		return nil, err
	}
	variables, err := in.variablesOf(values)
	markPrinted(variables, isReport)
	return variables, err
}

func (in *Inputs) variablesOf(values map[string]any) (map[string]variable, error) {
	normal, err := normalize("variable", values, in.secrets)
	variables := map[string]variable{}
	for name, value := range normal {
		variables[name] = variable{given: values[name], value: value}
	}
	return variables, err
}

// mergeVariables lets the last layer that has a variable win.
func (in *Inputs) mergeVariables(module ModuleFiles) error {
	in.variables = map[string]variable{}
	for _, l := range in.layers {
		data, inModule, err := module.read(l.file)
		switch {
		case err != nil:
			return err
		case l.missing != nil && !module.StandIn:
			return l.missing
		case inModule:
			if l.variables, err = in.parseVariables(l.file, data); err != nil {
				return err
			}
			_, isSecretFile := module.Secret[filepath.ToSlash(filepath.Clean(l.file))]
			l.secret = l.secret || isSecretFile
			in.upward = append(in.upward, l.file)
		case l.variables == nil && !module.StandIn:
			return errNowhere(l.file)
		}
		if l.secret {
			in.hideVariables(l.variables)
		}
		maps.Copy(in.variables, l.variables)
	}
	return nil
}

func (in *Inputs) hideVariables(variables map[string]variable) {
	for _, v := range variables {
		in.secrets.Add(redact.Likely(redact.Leaves(v.value)...)...)
	}
}

// Declare sets Vars, now that the module's variables are known. It returns the names of the
// printed outputs that the module has no variable for.
func (in *Inputs) Declare(declared map[string]*tfconfig.Variable) (leftOut []string, err error) {
	in.Vars = map[string]any{}
	in.FromCRLF = nil
	for _, name := range slices.Sorted(maps.Keys(in.variables)) {
		v := in.variables[name]
		if v.output != nil && declared[name] == nil {
			leftOut = append(leftOut, name)
			continue
		}
		if in.Vars[name], err = v.valueFor(declared[name], in.secrets); err != nil {
			return nil, fault.Invalid.Errorf("variable %q: %w", name, err)
		}
		if _, isMarked := v.given.(tfvalue.FromCRLF); isMarked {
			in.FromCRLF = append(in.FromCRLF, name)
		}
	}
	return leftOut, nil
}

// valueFor takes nil for a variable that is not declared.
func (v variable) valueFor(declared *tfconfig.Variable, secrets *Secrets) (any, error) {
	if v.output != nil {
		return v.output.valueFor(declared, secrets)
	}
	text, isText := v.given.(VarText)
	if !isText || declared == nil || declared.TakesText() {
		return v.value, nil
	}
	value, err := tfvalue.ParseExpression(string(text))
	switch {
	case err == nil:
		// The module gets the parts of a secret list or map, and never its text.
		if slices.Contains(secrets.Values(Given), string(text)) {
			secrets.Add(redact.Likely(redact.Leaves(value)...)...)
		}
		return value, nil
	case declared.Type == "any" && strings.IndexAny(strings.TrimSpace(string(text)), "[{") != 0:
		return v.value, nil
	default:
		return nil, fault.Invalid.Errorf(`its type needs the text of VarText (--var) to be a value in HCL or JSON, such as ["a", "b"] or {size = 1}`)
	}
}

// textsOfVariables does not know the types yet, so it has a VarText both as it is and as it parses.
func (in *Inputs) textsOfVariables() (texts []string) {
	for _, v := range in.variables {
		texts = append(texts, redact.Leaves(v.value)...)
		if text, isText := v.given.(VarText); isText {
			parsed, _ := tfvalue.ParseExpression(string(text)) // It may be plain text.
			texts = append(texts, redact.Leaves(parsed)...)
		}
	}
	return texts
}

// HoldsRoundedFloat is [tfvalue.HoldsRoundedFloat] of what the caller gave for a variable.
func (in *Inputs) HoldsRoundedFloat(name string) bool {
	return tfvalue.HoldsRoundedFloat(in.variables[name].given)
}

// HasVariable reports whether the caller gives a variable a value, also by environment.
func (in *Inputs) HasVariable(name string) bool {
	_, given := in.Vars[name]
	_, inEnv := in.Env["TF_VAR_"+name]
	return given || inEnv
}

// Values returns the variables and the providers' settings as text, secrets included. It is for the
// fake, which has no module, and so takes every variable to be declared without a type.
func (in *Inputs) Values() (string, error) {
	if err := in.mergeVariables(ModuleFiles{StandIn: true}); err != nil {
		return "", err
	}
	declared := map[string]*tfconfig.Variable{}
	for name := range in.variables {
		declared[name] = &tfconfig.Variable{}
	}
	if _, err := in.Declare(declared); err != nil {
		return "", err
	}
	encoded, err := json.Marshal([]any{in.Vars, in.Providers})
	return string(encoded), err
}
