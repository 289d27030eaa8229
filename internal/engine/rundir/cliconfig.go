package rundir

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// cliFile is what the generated CLI configuration holds beyond the caller's. Copies
// of a Runner share one.
type cliFile struct {
	overrides, tokens map[string]string
	// socketDir is set if the overrides can do without TLS there. It holds for no other providers.
	socketDir string
}

// env is asked before each command, since an approval can take long enough for the directory to be cleaned away.
func (c *cliFile) env() map[string]string {
	if c.socketDir == "" || tempdir.MakePrivate(c.socketDir) != nil {
		return nil
	}
	return map[string]string{scriptenv.NoTLS: "1", scriptenv.SocketDir: c.socketDir}
}

// UseProviders maps provider addresses to the directories of their executables, for
// all later commands.
func (r Runner) UseProviders(overrides map[string]string) error {
	r.cli.overrides = overrides
	r.cli.socketDir = ""
	return r.writeCLIFile()
}

// UseProvidersWithoutTLS is like UseProviders, for plugins that are all known to listen in that private directory.
func (r Runner) UseProvidersWithoutTLS(overrides map[string]string, socketDir string) error {
	if err := r.UseProviders(overrides); err != nil {
		return err
	}
	r.cli.socketDir = socketDir
	return nil
}

// UseTokens lays tokens, keyed by host, over the caller's for all later commands.
func (r Runner) UseTokens(tokens map[string]string) error {
	if maps.Equal(tokens, r.cli.tokens) {
		return nil
	}
	r.cli.tokens = tokens
	return r.writeCLIFile()
}

// writeCLIFile gives an empty mirror as the only source beside the overrides, so that
// Terraform never fetches a provider.
func (r Runner) writeCLIFile() error {
	callers, err := r.Inputs.CLI.WithTokens(r.cli.tokens)
	if err != nil {
		return err
	}
	var config strings.Builder
	config.WriteString(callers.Render() + "\ndisable_checkpoint = true\nprovider_installation {\n  dev_overrides {\n")
	// Every command fails on a provider of the lock file that is neither installed nor overridden.
	overrides := map[string]string{}
	for _, address := range tfconfig.LockedProviders(r.Root()) {
		overrides[address] = r.Dir.NoProviders()
	}
	maps.Copy(overrides, r.cli.overrides)
	for _, address := range slices.Sorted(maps.Keys(overrides)) {
		fmt.Fprintf(&config, "    %s = %s\n", cliconfig.Quote(address), cliconfig.Quote(overrides[address]))
	}
	fmt.Fprintf(&config, "  }\n  filesystem_mirror {\n    path = %s\n  }\n}\n", cliconfig.Quote(r.Dir.NoProviders()))
	if err := os.MkdirAll(r.Dir.NoProviders(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(r.Dir.Path(secretfile.CLIConfig), []byte(config.String()), 0o600)
}

// withoutTokensFor drops the TF_TOKEN_ variables that would outrank these tokens.
func withoutTokensFor(tokens, env map[string]string) map[string]string {
	env = maps.Clone(env)
	maps.DeleteFunc(env, func(name, _ string) bool {
		for host := range tokens {
			if cliconfig.IsTokenVariable(name, host) {
				return true
			}
		}
		return false
	})
	return env
}
