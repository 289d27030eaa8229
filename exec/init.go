package exec

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// InitOptions are the choices of [Workdir.Init] and [Workdir.Get].
type InitOptions struct {
	// Backend holds settings that complete the module's backend block.
	Backend map[string]any
	// Workspace is needed only by backends that have no default workspace.
	Workspace string
	// Overridden, if not nil, says that the CLI configuration supplies every
	// provider through dev_overrides, and lists those known. Init then installs
	// and hashes none, and leaves the lock file as it is.
	Overridden []string
	// Env is added to the environment of Get, as for git's credentials.
	Env map[string]string
}

// Get downloads the modules that the root module calls, and touches no backend.
func (w *Workdir) Get(ctx context.Context, options InitOptions) error {
	_, err := w.run(ctx, command{name: "get", args: w.moduleArgs([]string{"get"}), env: options.Env, forPeople: true})
	return err
}

// Init prepares the directory, and selects the default workspace. It starts from
// the backend settings as they are now: it never copies a state.
func (w *Workdir) Init(ctx context.Context, options InitOptions) error {
	for _, name := range []string{secretfile.BackendRecord, "environment"} {
		if err := os.Remove(w.dataFile(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// Init stores the backend's settings there.
	defer os.Chmod(w.dataFile(secretfile.BackendRecord), 0o600) //nolint:errcheck // there may be no such file

	c := command{name: "init", args: w.moduleArgs([]string{"init"}), env: map[string]string{}, forPeople: true, otherwise: fault.BackendUnreachable}
	if options.Overridden != nil {
		c.args = append(c.args, "-lockfile=readonly")
	}
	if options.Workspace != "" {
		c.env["TF_WORKSPACE"] = options.Workspace
	}
	if len(options.Backend) > 0 {
		file := w.private(secretfile.BackendSettings)
		if err := w.writeBackendSettings(file, options.Backend); err != nil {
			return err
		}
		defer os.Remove(file)
		c.args = append(c.args, "-backend-config="+file)
	}
	for skip := slices.Clone(options.Overridden); ; {
		if len(skip) > 0 {
			c.env["TF_REATTACH_PROVIDERS"] = reattach(skip)
		}
		var missing []string
		isSetUp := false
		c.inspect = func(failed *Error) {
			missing = missingProviders(failed)
			// Init's last steps are to look for providers, and to drop from the lock file those that it has not installed.
			// A state whose provider has no namespace must be reachable, to be given another.
			hasLegacyProvider := options.Overridden != nil && failed.means(wording.LegacyProvider)
			isSetUp = failed.Stop == "" && (hasLegacyProvider || failed.means(wording.LockFileOutdated))
		}
		_, err := w.run(ctx, c)
		if isSetUp {
			return nil
		}
		if len(missing) == 0 {
			return err
		}
		// Only the backend knows which providers the state still needs.
		if options.Overridden == nil || slices.Contains(skip, missing[0]) {
			return fault.Failed.Wrap(err)
		}
		skip = append(skip, missing...)
	}
}

func (w *Workdir) writeBackendSettings(path string, settings map[string]any) error {
	value, err := tfvalue.Normalize(settings)
	if err != nil {
		return fault.Invalid.Errorf("backend settings: %w", err)
	}
	if w.config.OpenTofu { // which reads these strings as templates
		value = tfvalue.Escape(value)
	}
	return tfvalue.WriteFile(path, value)
}

func missingProviders(failed *Error) []string {
	var missing []string
	if failed.Stop == "" {
		for _, d := range failed.Diagnostics {
			missing = append(missing, wording.MissingProviders(d.Detail)...)
		}
	}
	return missing
}

// reattach declares providers as already running, which is the one way to make
// every version's init pass over them. Init never connects to a provider.
func reattach(providers []string) string {
	running := map[string]json.RawMessage{}
	for _, address := range providers {
		running[address] = json.RawMessage(`{"Protocol":"grpc","Pid":-1,"Test":true,"Addr":{"Network":"unix","String":"unused"}}`)
	}
	data, _ := json.Marshal(running) // constant JSON under string keys
	return string(data)
}
