package providers

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
)

const shell = "/bin/sh"

// restoreEnvironment points the overrides of the providers that run a module's programs at a script
// which starts them with the user's variables. A gateway does that by itself.
func (r Request) restoreEnvironment(providers []install.Provider, overrides map[string]string) error {
	if _, err := os.Stat(shell); err != nil || filepath.Separator != '/' {
		return nil //nolint:nilerr // only tfsafe's own external provider can do that there
	}
	for i, provider := range providers {
		if overrides[provider.Source] != provider.Dir || !scriptenv.StartsPrograms(provider.Path) {
			continue
		}
		dir := filepath.Join(r.Run.Dir.Gateways(), "shim-"+strconv.Itoa(i))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		script := "#!" + shell + "\n" + scriptenv.RestoreInShell(r.Run.Inputs.Env) + "exec '" + strings.ReplaceAll(provider.Path, "'", `'\''`) + "' \"$@\"\n"
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(provider.Path)), []byte(script), 0o700); err != nil { //nolint:gosec // it is a program
			return err
		}
		overrides[provider.Source] = dir
	}
	return nil
}
