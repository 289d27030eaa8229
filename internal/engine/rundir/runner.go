package rundir

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/module/inplace"
	"github.com/tfsafe/tfsafe/internal/terraform/features"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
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

// Root is the root module's directory, where commands run.
func (r Runner) Root() string { return r.Dir.Root() }

// LockFile is the deployed module's dependency lock file, which may not exist.
func (r Runner) LockFile() string {
	if r.Dir.InPlace() {
		return filepath.Join(r.Root(), tfconfig.LockFile)
	}
	return r.Dir.Copy().LockFile()
}

// VarFile is where the module's variables are during the call.
func (r Runner) VarFile() string { return r.Dir.Path(secretfile.Variables) }

// DataDir is Terraform's data directory. It holds the backend's settings, and so is
// outside the module, which might pack them.
func (r Runner) DataDir() string { return r.Dir.Path(secretfile.DataDir) }

// PlainDataDir is the usual data directory. It holds the downloaded modules, whose
// path.module must be what it is under plain Terraform.
func (r Runner) PlainDataDir() string { return filepath.Join(r.Root(), ".terraform") }

// PluginDataDirs are all the data directories in which a command may look for a provisioner.
func (r Runner) PluginDataDirs() []string {
	if r.Dir.InPlace() {
		return []string{r.DataDir(), r.PlainDataDir(), filepath.Join(r.Root(), inplace.DataDir)}
	}
	return []string{r.DataDir(), r.PlainDataDir()}
}

// Workdir runs commands in dir, for a backend that needs these tokens.
func (r Runner) Workdir(dir string, tokens map[string]string) (*exec.Workdir, error) {
	env := withoutTokensFor(tokens, r.env())
	env["TF_DATA_DIR"] = r.DataDir()
	return r.workdir(dir, env)
}

// BesideWorkdir is for the state that holds the receipt. It gets no variables, and no encryption,
// since a receipt has no secret and must outlast a change of keys.
func (r Runner) BesideWorkdir(tokens map[string]string) (*exec.Workdir, error) {
	dir := r.Dir.Path(secretfile.BesideDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	env := withoutTokensFor(tokens, r.env())
	env["TF_DATA_DIR"] = filepath.Join(dir, secretfile.DataDir)
	env["TF_CLI_CONFIG_FILE"] = r.Dir.Path(secretfile.CLIConfig)
	delete(env, "TF_ENCRYPTION")
	return exec.New(exec.Config{
		Binary: r.Binary.Path, OpenTofu: r.Features.OpenTofu, Version: r.Binary.Version, Dir: dir, PrivateDir: r.Dir.Path(),
		Env: env, Grace: r.Inputs.Config.Grace,
	})
}

// PlainWorkdir is for get, which needs no record of the backend.
func (r Runner) PlainWorkdir() (*exec.Workdir, error) { return r.workdir(r.Root(), r.env()) }

// ApplyWorkdir is for the apply of a saved plan, which needs no such record either. So a
// Terraform that a provisioner starts is not led to tfsafe's data directory.
func (r Runner) ApplyWorkdir(workspace string) (*exec.Workdir, error) {
	env := r.env()
	if r.Dir.InPlace() {
		if cmp.Or(tfconfig.SelectedWorkspace(os.DirFS(r.Root())), "default") == workspace {
			return r.workdir(r.Root(), env)
		}
		// The caller's own selection must stay. The path is relative, so that it names another directory elsewhere.
		env["TF_DATA_DIR"] = inplace.DataDir
	}
	workdir, err := r.workdir(r.Root(), env)
	if err != nil {
		return nil, err
	}
	return workdir, workdir.SelectWorkspace(workspace)
}

// env keeps git in a private copy from finding a repository that Dir happens to be in.
func (r Runner) env() map[string]string {
	env := maps.Clone(r.Inputs.Env)
	if !r.Dir.InPlace() {
		env["GIT_CEILING_DIRECTORIES"] = strings.Trim(r.Dir.Path()+string(filepath.ListSeparator)+env["GIT_CEILING_DIRECTORIES"], string(filepath.ListSeparator))
		for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"} { // which git sets for its hooks
			if _, given := r.Inputs.Given.Env[name]; !given {
				delete(env, name)
			}
		}
	}
	return env
}

// PluginEnv is the environment that an apply passes on to its plugins, sorted.
func (r Runner) PluginEnv() []string {
	env := []string{"TF_CLI_CONFIG_FILE=" + r.Dir.Path(secretfile.CLIConfig)}
	for name, value := range r.env() {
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
		MoreEnv: r.cli.env,
	})
}

// Means reports whether err is a command's failure with an error of that meaning.
func Means(err error, meaning wording.Meaning) bool {
	failed, ok := errors.AsType[*exec.Error](err)
	return ok && slices.ContainsFunc(failed.Diagnostics, func(d exec.Diagnostic) bool {
		return !d.Warning && wording.Means(meaning, d.Summary+": "+d.Detail)
	})
}
