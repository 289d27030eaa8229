package worktree

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// readGivenValues maps each variable to its values from wherever Terraform can get one,
// in rising precedence.
func (m *Module) readGivenValues() (map[string][]any, error) {
	top, values := m.Top(), map[string][]any{}
	var usual, named []map[string]any
	entries, _ := os.ReadDir(top.Dir) // it has just been loaded
	for _, entry := range entries {
		if !tfconfig.IsAutoVars(entry.Name()) || m.Name != "" { // only a root module's count
			continue
		}
		file, err := tfvalue.ReadFile(filepath.Join(top.Dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		if isNamedAutoVars(entry.Name()) {
			named = append(named, file)
		} else {
			usual = append(usual, file)
		}
	}
	layers := slices.Concat(usual, named, []map[string]any{m.run.Inputs.Vars})
	for name := range top.Variables {
		if text, set := m.run.Inputs.Env["TF_VAR_"+name]; set {
			values[name] = append(values[name], text)
			if parsed, err := tfvalue.ParseExpression(text); err == nil { // which fails for plain text
				if values[name] = append(values[name], parsed); top.Variables[name].TakesText() {
					slices.Reverse(values[name]) // the module may still take the text apart
				}
			} else if errors.Is(err, hclfile.ErrLimit) && !top.Variables[name].TakesText() {
				return nil, fault.Invalid.Errorf("TF_VAR_%s: %w", name, err)
			}
		}
		for _, layer := range layers {
			if value, set := layer[name]; set {
				values[name] = append(values[name], value)
			}
		}
	}
	return values, nil
}

// isNamedAutoVars tells NAME.auto.tfvars from terraform.tfvars, which it outranks.
func isNamedAutoVars(file string) bool {
	return file != "terraform.tfvars" && file != "terraform.tfvars.json"
}

// learnSecrets adds the values of the deployed module's sensitive variables.
func (m *Module) learnSecrets() {
	for name, variable := range m.Top().Variables {
		if variable.Secret() {
			m.run.Secrets.AddDeclared(redact.Leaves([]any{m.given[name], tfvalue.Constant(variable.Default)})...)
		}
	}
}

func (m *Module) learnSecretsOfTree() {
	m.run.Secrets.AddMarked(m.secretsOfTree)
	for _, module := range m.Tree {
		for name, variable := range module.Variables {
			if variable.Secret() {
				m.run.Secrets.AddVariable(name)
			}
		}
	}
}

// scanRequest has the tree evaluated with the variables that are given.
func (m *Module) scanRequest() scan.Request {
	return scan.Request{Modules: m.Tree, Root: m.run.Root(), Variable: func(name string) (cty.Value, bool) {
		values := m.given[name]
		if len(values) == 0 {
			return cty.NilVal, false
		}
		var decoded ctyjson.SimpleJSONValue
		data, err := json.Marshal(values[len(values)-1])
		if err != nil || decoded.UnmarshalJSON(data) != nil {
			return cty.DynamicVal, true
		}
		return decoded.Value, true
	}}
}

// secretsOfTree returns the values of every module's sensitive variables, as far as
// they are known before a plan, and the credentials in addresses.
func (m *Module) secretsOfTree() []string {
	secrets := scan.SensitiveValues(m.scanRequest(), func(string, string) bool { return true })
	for _, values := range m.given {
		for _, leaf := range redact.Leaves(values) {
			secrets = append(secrets, redact.InURL(leaf)...)
		}
	}
	for _, module := range m.Tree {
		for _, call := range module.Calls {
			secrets = append(secrets, redact.InURL(call.Source)...)
		}
	}
	return secrets
}

// Sources are what one block builds on.
type Sources struct {
	module   *Module
	refersTo func(module, name string) bool
}

// SourcesOf returns those of an instance's block. Any other address, such as a provider's, may build on anything.
func (m *Module) SourcesOf(instance string) Sources {
	at, err := address.Parse(instance, "")
	if err != nil {
		return Sources{m, func(string, string) bool { return true }}
	}
	return Sources{m, m.Graph().RefersTo(at.Module, at.Resource)}
}

// Include reports whether the block is that of an instance, or builds on it.
func (s Sources) Include(instance string) bool {
	at, err := address.Parse(instance, "")
	return err != nil || s.refersTo(at.Module, at.Resource)
}

// SecretVariables returns the values of the sensitive variables among them, as far as they are known before a plan.
func (s Sources) SecretVariables() []string {
	return scan.SensitiveValues(s.module.scanRequest(), func(module, name string) bool { return s.refersTo(module, "var."+name) })
}

// IsSecretVariable reports whether the deployed module declares a variable so.
func (m *Module) IsSecretVariable(name string) bool {
	declared := m.Top().Variables[name]
	return declared != nil && declared.Secret()
}

// IsSecretOutput reports whether a root output that Terraform calls sensitive really
// is. A generated root has to mark them all.
func (m *Module) IsSecretOutput(name string) bool {
	declared := m.Top().Outputs[name]
	return m.Name == "" || declared != nil && declared.Sensitive
}
