package worktree

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// writeVariables uses the one kind of file that Terraform reads as plain data.
func (m *Module) writeVariables(ctx context.Context) error {
	leftOut, err := m.run.Inputs.Declare(m.Top().Variables)
	if err != nil {
		return err
	}
	if len(leftOut) > 0 && !m.request.standIn {
		m.run.Report.Notify(ctx, "leaving out the outputs that the module has no variable for: %s", ledger.SomeOf(leftOut))
	}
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
// The state can be nil.
func (m *Module) CheckVariables(ctx context.Context, state *statefile.State) error {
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
	return cmp.Or(m.refuseChangedLineEnds(state), m.refuseRoundedNumbers())
}

// refuseChangedLineEnds keeps an upgrade of tfsafe from changing a value that has been applied.
func (m *Module) refuseChangedLineEnds(state *statefile.State) error {
	if state == nil || !state.Unconverted {
		return nil
	}
	for _, name := range m.run.Inputs.FromCRLF {
		if m.Top().Variables[name] != nil {
			return fault.Invalid.Errorf("the variable %q has a heredoc with CRLF line ends, which Terraform keeps, and which the release of tfsafe "+
				`that last applied this state read as LF: save its file with LF to keep the value, or write it in quotes with \r\n to change it`, name)
		}
	}
	return nil
}

func (m *Module) refuseRoundedNumbers() error {
	if !m.run.Features.RoundsNumbers {
		return nil
	}
	valueOf := m.scanRequest().Variable
	for _, name := range slices.Sorted(maps.Keys(m.given)) {
		value, _ := valueOf(name)
		// A text can become a number through the variable's type.
		converted := m.Top().Variables[name].Convert(value)
		if tfvalue.HoldsRounded(value) || tfvalue.HoldsRounded(converted) || m.run.Inputs.HoldsRoundedFloat(name) {
			return fault.Invalid.Errorf("the variable %q holds a whole number that is too large for Terraform %s, which would round it: "+
				"use Terraform 1.9 or later, or give it as text to a variable of the type string", name, m.run.Binary.Version)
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
