// Package runner sets up Terraform's commands for one call. What they return is raw:
// secrets are hidden only as text leaves the library.
package runner

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/features"
)

// Runner is a binary, and the directory and inputs that it runs with.
type Runner struct {
	Binary             install.Binary
	Features           features.Set
	Dir                *rundir.Dir
	Inputs             inputs.Inputs
	Secrets            *inputs.Secrets
	Report             engine.Reporter
	Grace, LockTimeout time.Duration
}

// Root is the directory of the root module.
func (r Runner) Root() string { return r.Dir.Copy().Root() }

// VarFile is where the module's variables are during the call.
func (r Runner) VarFile() string { return r.Dir.Path(secretfile.Variables) }

// Env returns Terraform's environment, with more laid over it.
func (r Runner) Env(more map[string]string) map[string]string {
	env := maps.Clone(r.Inputs.Env)
	maps.Copy(env, more)
	return env
}

// Workdir runs commands in the root module, with a backend's environment.
func (r Runner) Workdir(backendEnv map[string]string) (*exec.Workdir, error) {
	env := r.Env(backendEnv)
	env["TF_CLI_CONFIG_FILE"] = r.Dir.Path(secretfile.CLIConfig)
	return exec.New(exec.Config{
		Binary: r.Binary.Path, OpenTofu: r.Features.OpenTofu, Version: r.Binary.Version, Dir: r.Root(), PrivateDir: r.Dir.Path(),
		Env: env, VarFile: r.VarFile(), Grace: r.Grace, LockTimeout: r.LockTimeout,
	})
}

// UseProviders maps provider addresses to the directories of their executables, for
// all later commands. The only other source is an empty one, so that Terraform never
// fetches a provider.
func (r Runner) UseProviders(overrides map[string]string) error {
	var config strings.Builder
	config.WriteString(r.Inputs.CLI.Render() + "\ndisable_checkpoint = true\nprovider_installation {\n  dev_overrides {\n")
	for _, address := range slices.Sorted(maps.Keys(overrides)) {
		fmt.Fprintf(&config, "    %s = %s\n", cliconfig.Quote(address), cliconfig.Quote(overrides[address]))
	}
	fmt.Fprintf(&config, "  }\n  filesystem_mirror {\n    path = %s\n  }\n}\n", cliconfig.Quote(r.Dir.NoProviders()))
	if err := os.MkdirAll(r.Dir.NoProviders(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(r.Dir.Path(secretfile.CLIConfig), []byte(config.String()), 0o600)
}
