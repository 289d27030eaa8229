package tfsafe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// inputs are a deployment's values, checked and in the form of decoded JSON.
type inputs struct {
	vars             map[string]any
	providerSettings map[string]map[string]any
	backendSettings  map[string]any
	env              map[string]string
}

func (r *run) readInputs(context.Context) (err error) {
	d := r.deployment
	r.hide(slices.Concat(d.Secrets, redact.InURL(d.Source))...)
	if err := d.validate(); err != nil {
		return err
	}
	if r.env, err = exec.Environment(r.config.InheritEnv, d.Env); err != nil {
		return err
	}
	if r.vars, err = normalize("variable", d.Vars); err != nil {
		return err
	}
	r.providerSettings = map[string]map[string]any{}
	for key, settings := range d.Providers {
		if r.providerSettings[key], err = normalize("provider "+key+": setting", settings); err != nil {
			return err
		}
	}
	if r.backendSettings, err = backendSettings(d); err != nil {
		return err
	}
	if r.cli, err = cliconfig.Load(r.config.Install.CLIConfig, r.registryTokens()); err != nil {
		return err
	}
	r.hide(r.credentials()...)
	return nil
}

func normalize(what string, values map[string]any) (map[string]any, error) {
	normal := make(map[string]any, len(values))
	for name, value := range values {
		var err error
		if normal[name], err = tfvalue.Normalize(value); err != nil {
			return nil, fault.Invalid.Errorf("%s %q: %w", what, name, err)
		}
	}
	return normal, nil
}

func backendSettings(d Deployment) (map[string]any, error) {
	settings := map[string]any{}
	for _, path := range d.Backend.Files {
		file, err := tfvalue.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) && redact.IsSecretName(filepath.Base(path)) { // perhaps a mistyped setting
			return nil, fault.Invalid.Errorf("a file of backend settings does not exist: check its path, or write a setting as NAME=VALUE")
		} else if err != nil {
			return nil, fmt.Errorf("backend settings: %w", err)
		}
		maps.Copy(settings, file)
	}
	maps.Copy(settings, d.Backend.Settings)
	return normalize("backend setting", settings)
}

func (r *run) registryTokens() map[string]string {
	tokens := map[string]string{}
	for name, value := range r.env {
		maps.Copy(tokens, cliconfig.EnvTokens([]string{name + "=" + value}))
	}
	maps.Copy(tokens, r.config.Install.Credentials)
	for host, credential := range r.deployment.Credentials {
		if !strings.Contains(credential, ":") && !strings.Contains(host, "/") {
			tokens[host] = credential
		}
	}
	return tokens
}

// credentials returns the inputs that are secret by their nature or their name.
func (r *run) credentials() []string {
	secrets := slices.Concat(redact.Likely(r.cli.Secrets()...), redact.InSettings(r.backendSettings))
	for _, credential := range r.deployment.Credentials {
		secrets = append(secrets, redact.Likely(credential[strings.Index(credential, ":")+1:])...)
	}
	for _, settings := range r.providerSettings {
		secrets = append(secrets, redact.InSettings(settings)...)
	}
	for name, value := range r.env {
		if name != "PWD" {
			secrets = append(secrets, redact.InSettings(map[string]any{name: value})...)
		}
	}
	return secrets
}

func (r *run) hide(secrets ...string) {
	r.secrets = append(r.secrets, secrets...)
	r.redactor, r.keys = redact.New(slices.Concat(r.secrets, r.sensitive)), redact.New(r.secrets)
}

// writeVariables hides those that the module calls secret, and writes them all
// to the one kind of file that Terraform reads as plain data.
func (r *run) writeVariables() error {
	declared := r.modules[0].Variables
	vars := maps.Clone(r.vars)
	maps.DeleteFunc(vars, func(name string, _ any) bool { return declared[name] == nil })
	r.sensitive = redact.Likely(r.sensitiveValues()...)
	r.hide()
	return tfvalue.WriteFile(r.path(varFile), vars)
}

// sensitiveValues looks wherever Terraform can get a variable's value from.
func (r *run) sensitiveValues() (values []string) {
	module, layers := r.modules[0], []map[string]any{r.vars}
	entries, _ := os.ReadDir(module.Dir)
	for _, entry := range entries {
		if tfconfig.IsAutoVars(entry.Name()) {
			file, _ := tfvalue.ReadFile(filepath.Join(module.Dir, entry.Name())) // Terraform reports a bad one
			layers = append(layers, file)
		}
	}
	for name, variable := range module.Variables {
		if !variable.Sensitive && !variable.Ephemeral {
			continue
		}
		inEnv := r.env["TF_VAR_"+name]
		parsed, _ := tfvalue.ParseExpression(inEnv) // plain text is none
		values = append(values, redact.Leaves([]any{inEnv, parsed, tfvalue.Constant(variable.Default)})...)
		for _, layer := range layers {
			values = append(values, redact.Leaves(layer[name])...)
		}
	}
	return values
}

// checkVariables leaves types, and a root module's missing variables, to Terraform.
func (r *run) checkVariables() error {
	declared := r.modules[0].Variables
	for _, name := range slices.Sorted(maps.Keys(r.vars)) {
		if declared[name] == nil && !r.restored {
			return fault.Invalid.Errorf("the module declares no variable %q: remove it (the module's are: %s)", name,
				cmp.Or(someOf(slices.Sorted(maps.Keys(declared))), "none"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if r.deployment.ModuleName != "" && declared[name].Default == nil && !r.hasVariable(name) {
			return fault.Invalid.Errorf("the module requires the variable %q: give it a value", name)
		}
	}
	return nil
}

func (r *run) hasVariable(name string) bool {
	_, given := r.vars[name]
	_, inEnv := r.env["TF_VAR_"+name]
	return given || inEnv
}

func (r *run) hasEphemeralVariables() bool {
	for _, variable := range r.modules[0].Variables {
		if variable.Ephemeral {
			return true
		}
	}
	return false
}
