// Package inputs holds all that a caller gives a call. It checks the values, brings them into the
// form of decoded JSON, finds the secrets among them, and says which of them each hash covers.
package inputs

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
)

// Inputs are what a call was given, and the values resolved from that. Some depend on the module:
// [Inputs.UseModule] and then [Inputs.Declare] settle those, and nothing changes them afterwards.
type Inputs struct {
	Config Config
	Given  Deployment

	// Vars are those of all layers, once the module has declared its variables.
	Vars      map[string]any
	Providers map[string]map[string]any
	// FromCRLF names those of Vars that were a [tfvalue.FromCRLF], in order.
	FromCRLF []string
	// SecretFiles are the caller's, with those that Terraform reads by itself in UTF-8.
	SecretFiles map[string][]byte
	// Env is Terraform's whole environment.
	Env   map[string]string
	CLI   *cliconfig.Config
	Scope Scope

	secrets *Secrets
	backend map[string]any
	layers  []layer
	// variables are those that have won among the layers.
	variables map[string]variable
	// upward are the paths of the files that were read from the module. One may lead out of it.
	upward []string
}

// Resolve also adds to secrets the values that are secret by their nature or name.
func Resolve(config Config, d Deployment, secrets *Secrets) (*Inputs, error) {
	secrets.Add(slices.Concat(d.Secrets, redact.InURL(d.Source))...)
	err := d.validate()
	if err != nil {
		return nil, err
	}
	if d.OwnInstall != nil {
		config.Install = *d.OwnInstall
	}
	in := &Inputs{Config: config, Given: d, Providers: map[string]map[string]any{}, secrets: secrets}
	env := map[string]string{}
	maps.Copy(env, d.Env)
	for name, content := range d.CredentialFiles {
		env[name] = "" // until the file has a path
		secrets.Add(secretsInFile(string(content))...)
	}
	if in.Env, err = exec.Environment(config.InheritEnv, env); err != nil {
		return nil, err
	}
	if err := in.readSecretFiles(); err != nil {
		return nil, err
	}
	if err := in.readLayers(); err != nil {
		return nil, err
	}
	for key, settings := range d.Providers {
		if in.Providers[key], err = normalize("provider "+key+": setting", settings, secrets); err != nil {
			return nil, err
		}
	}
	if in.CLI, err = cliconfig.Load(config.Install.CLIConfig, config.Install.CLIConfigData, in.registryTokens()); err != nil {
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
	if in.backend, err = knownBackendSettings(d.Backend, ModuleFiles{}, secrets); err != nil {
		return nil, err
	}
	return in, nil
}

// MayBePaths returns the texts among the inputs that a module could use as a path which leads up.
func (in *Inputs) MayBePaths() []string {
	texts := append(in.textsOfVariables(), in.upward...)
	for name, setting := range in.backend {
		if !slices.Contains(statePaths, name) {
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
	for _, mirror := range append([]string{in.Config.Install.Mirror}, in.Config.Install.ProviderMirrors...) {
		secrets = append(secrets, redact.InURL(mirror)...)
	}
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
