package module

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/internal/engine/ledger"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// writeVariables uses the one kind of file that Terraform reads as plain data.
func (m *Module) writeVariables() error {
	m.run.Secrets.AddMarked(m.sensitiveValues()...)
	vars := maps.Clone(m.run.Inputs.Vars)
	maps.DeleteFunc(vars, func(name string, _ any) bool { return m.Top().Variables[name] == nil })
	return tfvalue.WriteFile(m.run.VarFile(), vars)
}

// sensitiveValues looks wherever Terraform can get a variable's value from.
func (m *Module) sensitiveValues() (values []string) {
	top, layers := m.Top(), []map[string]any{m.run.Inputs.Vars}
	entries, _ := os.ReadDir(top.Dir)
	for _, entry := range entries {
		if tfconfig.IsAutoVars(entry.Name()) {
			file, _ := tfvalue.ReadFile(filepath.Join(top.Dir, entry.Name())) // Terraform reports a bad one
			layers = append(layers, file)
		}
	}
	for name, variable := range top.Variables {
		if !variable.Sensitive && !variable.Ephemeral {
			continue
		}
		inEnv := m.run.Inputs.Env["TF_VAR_"+name]
		parsed, _ := tfvalue.ParseExpression(inEnv) // which fails for plain text
		values = append(values, redact.Leaves([]any{inEnv, parsed, tfvalue.Constant(variable.Default)})...)
		for _, layer := range layers {
			values = append(values, redact.Leaves(layer[name])...)
		}
	}
	return values
}

// CheckVariables leaves types, and a root module's missing variables, to Terraform.
func (m *Module) CheckVariables() error {
	declared := m.Top().Variables
	for _, name := range slices.Sorted(maps.Keys(m.run.Inputs.Vars)) {
		if declared[name] == nil && !m.restored {
			return fault.Invalid.Errorf("the module declares no variable %q: remove it (the module's are: %s)", name,
				cmp.Or(ledger.SomeOf(slices.Sorted(maps.Keys(declared))), "none"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if m.Name != "" && declared[name].Default == nil && !m.run.Inputs.HasVariable(name) {
			return fault.Invalid.Errorf("the module requires the variable %q: give it a value", name)
		}
	}
	return nil
}

// ApplyNeedsVariables reports whether those in the saved plan are not enough: it
// lacks ephemeral ones, and encryption is set up before it is read.
func (m *Module) ApplyNeedsVariables() bool {
	if m.run.Features.OpenTofu && (m.Top().Encrypts || m.run.Inputs.Env["TF_ENCRYPTION"] != "") {
		return true
	}
	for _, variable := range m.Top().Variables {
		if variable.Ephemeral {
			return true
		}
	}
	return false
}
