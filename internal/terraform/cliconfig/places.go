package cliconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// userFiles lists the CLI configuration files that the product would read, in its order.
func userFiles(tofu bool) []string {
	files := []string{cmp.Or(os.Getenv("TF_CLI_CONFIG_FILE"), os.Getenv("TERRAFORM_CONFIG"))}
	if files[0] == "" { // a file that is named is the only one
		files[0] = mainFile(tofu)
		dir := userDir()
		if xdg := openTofuDir("XDG_CONFIG_HOME"); tofu && !exists(dir) {
			dir = xdg
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if !entry.IsDir() && strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".json"), ".tfrc") {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return slices.DeleteFunc(files, func(path string) bool { return !exists(path) })
}

func mainFile(tofu bool) string {
	forTofu, forBoth := filepath.Join(home(), ".tofurc"), filepath.Join(home(), ".terraformrc")
	if runtime.GOOS == "windows" {
		forTofu, forBoth = filepath.Join(home(), "tofu.rc"), filepath.Join(home(), "terraform.rc")
	}
	switch xdg := openTofuDir("XDG_CONFIG_HOME"); {
	case tofu && exists(forTofu):
		return forTofu
	case tofu && !exists(forBoth) && xdg != "":
		return filepath.Join(xdg, "tofurc")
	default:
		return forBoth
	}
}

// pluginDirs lists the user's own directories of providers and credentials helpers.
func pluginDirs(tofu bool) []string {
	dirs := []string{filepath.Join(userDir(), "plugins")}
	if xdg := openTofuDir("XDG_DATA_HOME"); tofu && xdg != "" {
		dirs = append(dirs, filepath.Join(xdg, "plugins"))
	}
	return dirs
}

// systemPluginDirs lists where the system's conventions put providers. OpenTofu
// has kept Terraform's names for them.
func systemPluginDirs() []string {
	switch runtime.GOOS {
	case "windows":
		return []string{filepath.Join(home(), "HashiCorp", "Terraform", "plugins")}
	case "darwin":
		const plugins = "/Library/Application Support/io.terraform/plugins"
		return []string{filepath.Join(home(), plugins), plugins}
	}
	bases := filepath.SplitList(cmp.Or(os.Getenv("XDG_DATA_DIRS"), "/usr/local/share:/usr/share"))
	own := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(own) {
		own = filepath.Join(home(), ".local", "share")
	}
	var dirs []string
	for _, base := range slices.Insert(bases, 0, own) {
		if filepath.IsAbs(base) {
			dirs = append(dirs, filepath.Join(base, "terraform", "plugins"))
		}
	}
	return dirs
}

// openTofuDir returns OpenTofu's directory under an XDG variable, or "". OpenTofu
// assumes no default for such a variable, and ignores it on Windows.
func openTofuDir(variable string) string {
	if base := os.Getenv(variable); base != "" && runtime.GOOS != "windows" {
		return filepath.Join(base, "opentofu")
	}
	return ""
}

// userDir is where both products keep a user's plugins and logins.
func userDir() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(home(), "terraform.d")
	}
	return filepath.Join(home(), ".terraform.d")
}

// home is the directory that the products treat as the user's.
func home() string {
	if runtime.GOOS == "windows" {
		return os.Getenv("APPDATA")
	}
	dir, _ := os.UserHomeDir()
	return dir
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
