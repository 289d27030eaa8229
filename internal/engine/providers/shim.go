package providers

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/install"
)

// startPrograms are the types of provider that run a module's programs during a plan.
var startPrograms = []string{"external", "local", "shell", "toolbox"}

const shell = "/bin/sh"

// hideDataDir points the overrides of such providers at a script that starts them
// without TF_DATA_DIR. A plan needs that variable, and a Terraform that a program
// starts in another directory would take it for its own.
func (r Request) hideDataDir(providers []install.Provider, overrides map[string]string) error {
	if _, err := os.Stat(shell); err != nil || filepath.Separator != '/' {
		return nil //nolint:nilerr // only tfsafe's own external provider can hide it there
	}
	for i, provider := range providers {
		if overrides[provider.Source] != provider.Dir || !slices.Contains(startPrograms, path.Base(provider.Source)) {
			continue
		}
		dir := filepath.Join(r.Run.Dir.Gateways(), "shim-"+strconv.Itoa(i))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		script := "#!" + shell + "\nunset TF_DATA_DIR\nexec '" + strings.ReplaceAll(provider.Path, "'", `'\''`) + "' \"$@\"\n"
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(provider.Path)), []byte(script), 0o700); err != nil { //nolint:gosec // it is a program
			return err
		}
		overrides[provider.Source] = dir
	}
	return nil
}
