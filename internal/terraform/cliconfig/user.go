package cliconfig

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// UserConfig is all that Terraform, or OpenTofu, would use if this process started it.
type UserConfig struct {
	Config
	// File, if not empty, is a file that says all of this but some of the tokens.
	File string
}

// User gathers the CLI configuration files, the TF_TOKEN_ variables, and the
// providers in the directories that the product searches by itself. Those include
// terraform.d/plugins in each of workDirs. It is for the command line.
func User(tofu bool, workDirs ...string) (*UserConfig, error) {
	c, err := Load("", nil, nil)
	if err != nil {
		return nil, err
	}
	var sources []string // of anything but tokens
	for _, file := range userFiles(tofu) {
		next, err := Load(file, nil, nil)
		if err != nil {
			return nil, err
		}
		if c.merge(next); !next.OnlyTokens() {
			sources = append(sources, file)
		}
	}
	for host, token := range EnvTokens(os.Environ()) {
		if err := c.setToken(host, token); err != nil {
			return nil, err
		}
	}
	if len(c.Methods) == 0 {
		var dirs []string
		for _, dir := range workDirs {
			dirs = append(dirs, filepath.Join(dir, "terraform.d", "plugins"))
		}
		if c.Methods = impliedMethods(slices.Concat(dirs, pluginDirs(tofu), systemPluginDirs())); c.Methods != nil {
			sources = nil
		}
	}
	if len(sources) == 1 {
		return &UserConfig{Config: *c, File: sources[0]}, nil
	}
	return &UserConfig{Config: *c}, nil
}

// OnlyTokens reports whether the configuration says nothing else.
func (c *Config) OnlyTokens() bool {
	return c.Helper == nil && len(c.Services)+len(c.Methods)+len(c.DevOverrides) == 0
}

// merge follows the products: a later file's blocks win, but for provider_installation.
func (c *Config) merge(later *Config) {
	maps.Copy(c.Tokens, later.Tokens)
	maps.Copy(c.Services, later.Services)
	if later.Helper != nil {
		c.Helper = later.Helper
	}
	if len(c.Methods)+len(c.DevOverrides) == 0 {
		c.Methods, c.DevOverrides = later.Methods, later.DevOverrides
	}
}

// impliedMethods spells out what the products do without a provider_installation
// block: a provider that one of dirs holds is never asked of its registry. It
// returns nil if they hold none.
func impliedMethods(dirs []string) []Method {
	var methods []Method
	var direct Method
	for _, dir := range dirs {
		if held := providersIn(dir); len(held) > 0 {
			methods = append(methods, Method{Path: dir, Include: held})
			direct.Exclude = append(direct.Exclude, held...)
		}
	}
	if methods == nil {
		return nil
	}
	return append(methods, direct)
}

// providersIn lists the addresses that have a package in a directory, for any platform.
func providersIn(dir string) []string {
	packed, _ := fs.Glob(os.DirFS(dir), "*/*/*/terraform-provider-*_*_*_*.zip")
	unpacked, _ := fs.Glob(os.DirFS(dir), "*/*/*/[0-9]*/*_*")
	var addresses []string
	for _, name := range packed {
		addresses = append(addresses, path.Dir(name))
	}
	for _, name := range unpacked {
		addresses = append(addresses, path.Dir(path.Dir(name)))
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}
