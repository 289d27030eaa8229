// Package inputs checks a deployment's values, brings them into the form of decoded
// JSON, and finds the secrets among them.
package inputs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// Spec is the values as the caller gave them.
type Spec struct {
	Vars                       map[string]any
	Providers                  map[string]map[string]any
	Env                        map[string]string
	InheritEnv                 []string
	Credentials                map[string]string
	VarFiles, Targets, Replace []string
	Imports                    map[string]string
	CredentialFiles            map[string][]byte
	ModuleName                 string
	// CLIConfig and RegistryTokens are those of the engine's install settings.
	CLIConfig      string
	RegistryTokens map[string]string
}

// Inputs are the resolved values. Nothing changes them once a call has its directory.
type Inputs struct {
	Vars      map[string]any
	Providers map[string]map[string]any
	// Env is Terraform's whole environment.
	Env             map[string]string
	Credentials     map[string]string
	CredentialFiles map[string][]byte
	CLI             *cliconfig.Config
	Scope           Scope
}

// Resolve also adds to secrets the values that are secret by their nature or name.
func Resolve(spec Spec, secrets *Secrets) (Inputs, error) {
	in := Inputs{Providers: map[string]map[string]any{}, Credentials: spec.Credentials, CredentialFiles: spec.CredentialFiles}
	var err error
	env := map[string]string{}
	maps.Copy(env, spec.Env)
	for name, content := range spec.CredentialFiles {
		env[name] = "" // until the file has a path
		secrets.Add(secretsInFile(string(content))...)
	}
	if in.Env, err = exec.Environment(spec.InheritEnv, env); err != nil {
		return in, err
	}
	vars := map[string]any{}
	for _, path := range spec.VarFiles {
		file, err := tfvalue.ReadFile(path)
		if err != nil {
			return in, err
		}
		maps.Copy(vars, file)
	}
	maps.Copy(vars, spec.Vars)
	if in.Vars, err = normalize("variable", vars); err != nil {
		return in, err
	}
	for key, settings := range spec.Providers {
		if in.Providers[key], err = normalize("provider "+key+": setting", settings); err != nil {
			return in, err
		}
	}
	if in.CLI, err = cliconfig.Load(spec.CLIConfig, in.registryTokens(spec.RegistryTokens)); err != nil {
		return in, err
	}
	secrets.Add(in.credentials()...)
	in.Scope, err = resolveScope(spec, secrets)
	return in, err
}

// BackendSettings joins a backend's files and settings, and adds their credentials to secrets.
func BackendSettings(config backend.Config, secrets *Secrets) (map[string]any, error) {
	settings := map[string]any{}
	for _, path := range config.Files {
		file, err := tfvalue.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) && redact.IsSecretName(filepath.Base(path)) { // perhaps a mistyped setting
			return nil, fault.Invalid.Errorf("a file of backend settings does not exist: check its path, or write a setting as NAME=VALUE")
		} else if err != nil {
			return nil, fmt.Errorf("backend settings: %w", err)
		}
		maps.Copy(settings, file)
	}
	maps.Copy(settings, config.Settings)
	settings, err := normalize("backend setting", settings)
	secrets.Add(redact.InSettings(settings)...)
	return settings, err
}

// HasVariable reports whether the caller gives a variable a value, also by environment.
func (in Inputs) HasVariable(name string) bool {
	_, given := in.Vars[name]
	_, inEnv := in.Env["TF_VAR_"+name]
	return given || inEnv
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

func (in Inputs) registryTokens(configured map[string]string) map[string]string {
	tokens := map[string]string{}
	for name, value := range in.Env {
		maps.Copy(tokens, cliconfig.EnvTokens([]string{name + "=" + value}))
	}
	maps.Copy(tokens, configured)
	for host, credential := range in.Credentials {
		if !strings.Contains(credential, ":") && !strings.Contains(host, "/") {
			tokens[host] = credential
		}
	}
	return tokens
}

func (in Inputs) credentials() []string {
	secrets := redact.Likely(in.CLI.Secrets()...)
	for _, credential := range in.Credentials {
		secrets = append(secrets, redact.Likely(credential[strings.Index(credential, ":")+1:])...)
	}
	for _, settings := range in.Providers {
		secrets = append(secrets, redact.InSettings(settings)...)
	}
	for name, value := range in.Env {
		if name != "PWD" {
			secrets = append(secrets, redact.InSettings(map[string]any{name: value})...)
		}
	}
	return secrets
}
