package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
)

// useUserConfig points config at the mirrors and logins that the product would find
// by itself, for the module at address. The library takes one file, so what comes
// from several places is put into a temporary one, less the tokens.
func (a *app) useUserConfig(config *install.Config, dataDir, address string) error {
	var workDirs []string
	for _, dir := range []string{address, "."} { // an address that is no directory holds nothing
		if dir, err := filepath.Abs(dir); err == nil {
			workDirs = append(workDirs, dir)
		}
	}
	user, err := cliconfig.User(config.Product == install.OpenTofu, workDirs...)
	if err != nil {
		return fault.Invalid.Wrap(err)
	}
	config.CLIConfig, config.Credentials = user.File, user.Tokens
	if user.File != "" || user.OnlyTokens() {
		return nil
	}
	file, err := os.CreateTemp(tempdir.Writable(dataDir), "tfsafe-*.tfrc")
	if err == nil {
		config.CLIConfig, user.Tokens = file.Name(), nil
		a.temporary = append(a.temporary, file.Name())
		_, err = file.WriteString(user.Render() + user.RenderInstallation())
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("merging the CLI configuration: %w; set TMPDIR, or name one file in TF_CLI_CONFIG_FILE", err)
	}
	return nil
}

func (a *app) removeTemporary() {
	for _, path := range a.temporary {
		_ = os.Remove(path)
	}
}
