package worktree

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// writeVariables uses the one kind of file that Terraform reads as plain data.
func (m *Module) writeVariables() (err error) {
	if m.given, err = m.readGivenValues(); err != nil {
		return err
	}
	m.learnSecrets()
	vars := maps.Clone(m.run.Inputs.Vars)
	maps.DeleteFunc(vars, func(name string, _ any) bool { return m.Top().Variables[name] == nil })
	return tfvalue.WriteFile(m.run.VarFile(), vars)
}

// FileEnvironmentVariables puts every variable that has a value into the file of variables,
// since terraform-exec passes on no TF_VAR_.
func (m *Module) FileEnvironmentVariables() error {
	vars := map[string]any{}
	for name, values := range m.given {
		vars[name] = values[len(values)-1]
	}
	return tfvalue.WriteFile(m.run.VarFile(), vars)
}

// CheckVariables leaves types, and a root module's missing variables, to Terraform.
func (m *Module) CheckVariables(ctx context.Context) error {
	declared := m.Top().Variables
	for _, name := range slices.Sorted(maps.Keys(m.run.Inputs.Vars)) {
		switch {
		case declared[name] != nil || m.restored:
		case m.request.AllowUnusedVars:
			m.run.Report.Notify(ctx, "leaving out the variable %q, which the module does not declare", name)
		default:
			return fault.Invalid.Errorf("the module declares no variable %q: remove it, or set AllowUnusedVars (--allow-unused-vars). The module's are: %s", name,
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
	if m.Encrypts() {
		return true
	}
	for _, variable := range m.Top().Variables {
		if variable.Ephemeral {
			return true
		}
	}
	return false
}

// Encrypts reports whether OpenTofu may encrypt the state or the plan.
func (m *Module) Encrypts() bool {
	return m.run.Features.OpenTofu && (m.Top().Encrypts || m.run.Inputs.Env["TF_ENCRYPTION"] != "")
}
