package providers

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/text"
)

const shell = "/bin/sh"

func hasShell() bool {
	_, err := os.Stat(shell)
	return err == nil && filepath.Separator == '/'
}

// restoreEnvironment points the overrides of the providers that run a module's programs at a script
// which starts them with the user's variables. A gateway does that by itself.
func (r Request) restoreEnvironment(providers []install.Provider, overrides map[string]string) error {
	if !hasShell() {
		return nil // only tfsafe's own external provider can do that there
	}
	for i, provider := range providers {
		if overrides[provider.Source] != provider.Dir || !scriptenv.StartsPrograms(provider.Path) {
			continue
		}
		if _, err := r.writeShim(i, provider, scriptenv.RestoreInShell(r.Run.Inputs.Env)); err != nil {
			return err
		}
		overrides[provider.Source] = r.shimDir(i)
	}
	return nil
}

// shield writes a script that starts any other provider without the variables that are for Terraform
// alone. It reports whether that script can take the provider's place.
func (r Request) shield(i int, provider install.Provider) bool {
	if !hasShell() || !scriptenv.SurvivesShell(r.Run.Inputs.Env) {
		return false
	}
	path, err := r.writeShim(i, provider, scriptenv.ShieldInShell(r.Run.Inputs.Env))
	if err != nil {
		return false
	}
	_, err = exec.LookPath(path) // which fails on a volume from which no program may run
	return err == nil
}

func (r Request) shimDir(i int) string {
	return filepath.Join(r.Run.Dir.Gateways(), "shim-"+strconv.Itoa(i))
}

// writeShim writes a script that runs these commands and then becomes the provider.
func (r Request) writeShim(i int, provider install.Provider, commands string) (path string, err error) {
	// Terraform would not tell this script from one for another version, which a call that died may have left.
	if err := os.RemoveAll(r.shimDir(i)); err != nil {
		return "", err
	}
	if err := os.MkdirAll(r.shimDir(i), 0o700); err != nil {
		return "", err
	}
	path = filepath.Join(r.shimDir(i), filepath.Base(provider.Path))
	script := "#!" + shell + "\n" + commands + "exec " + text.ShellWord(provider.Path) + " \"$@\"\n"
	return path, os.WriteFile(path, []byte(script), 0o700) //nolint:gosec // it is a program
}
