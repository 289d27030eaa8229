// Package inputs holds all that a caller gives a call. It checks the values, brings them into the
// form of decoded JSON, finds the secrets among them, and says which of them each hash covers.
package inputs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// Inputs are what a call was given, and the values resolved from that. Nothing changes them
// once the first command has run.
type Inputs struct {
	Config Config
	Given  Deployment

	// Vars include those of the files of variables.
	Vars      map[string]any
	Providers map[string]map[string]any
	// FromCRLF names those of Vars that were a [tfvalue.FromCRLF], in order.
	FromCRLF []string
	// Env is Terraform's whole environment.
	Env   map[string]string
	CLI   *cliconfig.Config
	Scope Scope

	backend map[string]any
}

// Resolve also adds to secrets the values that are secret by their nature or name.
func Resolve(config Config, d Deployment, secrets *Secrets) (*Inputs, error) {
	secrets.Add(slices.Concat(d.Secrets, redact.InURL(d.Source))...)
	err := d.validate()
	if err != nil {
		return nil, err
	}
	in := &Inputs{Config: config, Given: d, Providers: map[string]map[string]any{}}
	env := map[string]string{}
	maps.Copy(env, d.Env)
	for name, content := range d.CredentialFiles {
		env[name] = "" // until the file has a path
		secrets.Add(secretsInFile(string(content))...)
	}
	if in.Env, err = exec.Environment(config.InheritEnv, env); err != nil {
		return nil, err
	}
	if err := in.readVariables(); err != nil {
		return nil, err
	}
	for key, settings := range d.Providers {
		if in.Providers[key], err = normalize("provider "+key+": setting", settings); err != nil {
			return nil, err
		}
	}
	if in.CLI, err = cliconfig.Load(config.Install.CLIConfig, in.registryTokens()); err != nil {
		return nil, err
	}
	secrets.Add(in.credentials()...)
	if err := scriptenv.Carry(in.Env, config.InheritEnv, config.Install.CLIConfig); err != nil {
		return nil, err
	}
	if in.Scope, err = resolveScope(d, secrets); err != nil {
		return nil, err
	}
	// The backend's credentials must be known, and a bad file found, before anything runs.
	if in.backend, err = BackendSettings(d.Backend, secrets); err != nil {
		return nil, err
	}
	return in, nil
}

func (in *Inputs) readVariables() (err error) {
	vars := map[string]any{}
	for _, path := range in.Given.VarFiles {
		file, err := tfvalue.ReadVariables(path)
		if err != nil {
			return err
		}
		maps.Copy(vars, file)
	}
	maps.Copy(vars, in.Given.Vars)
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if _, isMarked := vars[name].(tfvalue.FromCRLF); isMarked {
			in.FromCRLF = append(in.FromCRLF, name)
		}
	}
	in.Vars, err = normalize("variable", vars)
	return err
}

// MayBePaths returns the texts among the inputs that a module could use as a path which leads up.
func (in *Inputs) MayBePaths() []string {
	texts := redact.Leaves(in.Vars)
	for name, setting := range in.backend {
		if name != "path" && name != "workspace_dir" { // which start from this process's directory
			texts = append(texts, redact.Leaves(setting)...)
		}
	}
	for _, settings := range in.Providers {
		texts = append(texts, redact.Leaves(settings)...)
	}
	for name, value := range in.Env {
		if strings.HasPrefix(name, "TF_VAR_") || strings.HasPrefix(filepath.ToSlash(filepath.Clean(value)), "../") {
			texts = append(texts, value)
		}
	}
	return slices.DeleteFunc(texts, func(text string) bool { return !strings.Contains(text, "..") })
}

// LockTimeout is how long to wait for a state that is locked.
func (in *Inputs) LockTimeout() time.Duration {
	return cmp.Or(in.Given.LockTimeout, in.Config.LockTimeout)
}

// TempDir is the temporary directory of Terraform and its plugins.
func (in *Inputs) TempDir() string { return cmp.Or(in.Env[tempdir.Variable()], os.TempDir()) }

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
func (in *Inputs) HasVariable(name string) bool {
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

func (in *Inputs) registryTokens() map[string]string {
	tokens := map[string]string{}
	for name, value := range in.Env {
		maps.Copy(tokens, cliconfig.EnvTokens([]string{name + "=" + value}))
	}
	maps.Copy(tokens, in.Config.Install.Credentials)
	for host, credential := range in.Given.Credentials {
		if !strings.Contains(credential, ":") && !strings.Contains(host, "/") {
			tokens[host] = credential
		}
	}
	return tokens
}

func (in *Inputs) credentials() []string {
	secrets := redact.Likely(in.CLI.Secrets()...)
	for _, credential := range in.Given.Credentials {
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
