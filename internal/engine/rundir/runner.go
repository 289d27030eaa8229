package rundir

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/internal/terraform/wording"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/terraform/features"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// Runner sets up Terraform's commands for one call. What they return is raw: secrets are
// hidden only as text leaves through Report.
type Runner struct {
	Binary   install.Binary
	Features features.Set
	Dir      *Dir
	Inputs   *inputs.Inputs
	Secrets  *inputs.Secrets
	Report   *report.Reporter
	// OnOutput is nil unless the caller wants Terraform's output.
	OnOutput func(line string)

	cli *cliFile
}

// Runner returns one for commands of that binary in this directory.
func (d *Dir) Runner(binary install.Binary, in *inputs.Inputs, reporter *report.Reporter) Runner {
	return Runner{
		Binary:   binary,
		Features: features.Of(in.Config.Install.Product == install.OpenTofu, binary.Version),
		Dir:      d,
		Inputs:   in,
		Secrets:  reporter.Secrets,
		Report:   reporter,
		cli:      &cliFile{},
	}
}

// Cwd is where commands run: Root, or the caller's own directory.
func (r Runner) Cwd() string { return r.Dir.Cwd() }

// Root is the private copy's root module.
func (r Runner) Root() string { return r.Dir.Copy().Root() }

// VarFile is where the module's variables are during the call.
func (r Runner) VarFile() string { return r.Dir.Path(secretfile.Variables) }

// DataDir is Terraform's data directory. It holds the backend's settings, and so is
// outside the module, which might pack them.
func (r Runner) DataDir() string { return r.Dir.Path(secretfile.DataDir) }

// PlainDataDir is the usual data directory. It holds the downloaded modules, whose
// path.module must be what it is under plain Terraform.
func (r Runner) PlainDataDir() string { return filepath.Join(r.Root(), ".terraform") }

// Workdir runs commands in the root module, for a backend that needs these tokens.
func (r Runner) Workdir(tokens map[string]string) (*exec.Workdir, error) {
	return r.workdir(r.Cwd(), r.backendEnv(tokens))
}

// InitWorkdir is like Workdir, and always in the private copy.
func (r Runner) InitWorkdir(tokens map[string]string) (*exec.Workdir, error) {
	return r.workdir(r.Root(), r.backendEnv(tokens))
}

func (r Runner) backendEnv(tokens map[string]string) map[string]string {
	env := withoutTokensFor(tokens, r.Inputs.Env)
	env["TF_DATA_DIR"] = r.DataDir()
	return env
}

// PlainWorkdir is for the commands that need no record of the backend: get, and the apply
// of a saved plan. A Terraform that a provisioner starts then inherits no TF_DATA_DIR.
func (r Runner) PlainWorkdir() (*exec.Workdir, error) {
	return r.workdir(r.Cwd(), maps.Clone(r.Inputs.Env))
}

// PluginEnv is the environment that an apply passes on to its plugins, sorted.
func (r Runner) PluginEnv() []string {
	env := []string{"TF_CLI_CONFIG_FILE=" + r.Dir.Path(secretfile.CLIConfig)}
	for name, value := range r.Inputs.Env {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return append(env, features.Unattended...)
}

func (r Runner) workdir(dir string, env map[string]string) (*exec.Workdir, error) {
	env["TF_CLI_CONFIG_FILE"] = r.Dir.Path(secretfile.CLIConfig)
	return exec.New(exec.Config{
		Binary: r.Binary.Path, OpenTofu: r.Features.OpenTofu, Version: r.Binary.Version, Dir: dir, PrivateDir: r.Dir.Path(),
		Env: env, VarFile: r.VarFile(), Grace: r.Inputs.Config.Grace, LockTimeout: r.Inputs.LockTimeout(), OnOutput: r.OnOutput, QuoteSource: true,
	})
}

// Means reports whether err is a command's failure with an error of that meaning.
func Means(err error, meaning wording.Meaning) bool {
	failed, ok := errors.AsType[*exec.Error](err)
	return ok && slices.ContainsFunc(failed.Diagnostics, func(d exec.Diagnostic) bool {
		return !d.Warning && wording.Means(meaning, d.Summary+": "+d.Detail)
	})
}
