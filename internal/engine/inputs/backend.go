package inputs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// statePaths are the settings of the local backend that start from this process's directory.
var statePaths = []string{"path", "workspace_dir"}

// BackendSettings joins a backend's data, files and settings, and adds their credentials to secrets.
// config.Type must be set if the backend is local.
func BackendSettings(config backend.Config, module ModuleFiles, secrets *Secrets) (map[string]any, error) {
	settings, err := tfvalue.ParseFile("Backend.Data", config.Data)
	if err != nil {
		return nil, err
	}
	for _, path := range config.Files {
		file, err := readBackendFile(path, config, module)
		if errors.Is(err, fs.ErrNotExist) && redact.IsSecretName(filepath.Base(path)) { // perhaps a mistyped setting
			return nil, fault.Invalid.Errorf("a file of backend settings does not exist: check its path, or write a setting as NAME=VALUE")
		} else if err != nil {
			return nil, fmt.Errorf("backend settings: %w", err)
		}
		maps.Copy(settings, file)
	}
	maps.Copy(settings, config.Settings)
	settings, err = normalize("backend setting", settings, secrets)
	secrets.Add(redact.InSettings(settings)...)
	return settings, err
}

func readBackendFile(path string, config backend.Config, module ModuleFiles) (map[string]any, error) {
	data, inModule, err := module.read(path)
	switch {
	case err != nil:
		return nil, err
	case !inModule && mayBeInModule(path):
		return nil, errNowhere(path)
	case !inModule:
		return tfvalue.ReadFile(path)
	}
	settings, err := tfvalue.ParseFile(path, data)
	// Terraform would take such a path from the module, and the caller's files take it from the current directory.
	for _, name := range statePaths {
		state, _ := settings[name].(string)
		if config.Type == "local" && isRelative(state) && config.Settings[name] == nil {
			return nil, fault.Invalid.Errorf("%s, in the module, has a relative %s, which could lead to either of two states: "+
				"give that setting yourself, as an absolute path", path, name)
		}
	}
	return settings, err
}

// knownBackendSettings leaves out the files that are missing so far. Opening the state reports those.
func knownBackendSettings(config backend.Config, module ModuleFiles, secrets *Secrets) (map[string]any, error) {
	config.Files = slices.DeleteFunc(slices.Clone(config.Files), func(path string) bool {
		_, inModule, _ := module.read(path)
		return !inModule && mayBeInModule(path)
	})
	return BackendSettings(config, module, secrets)
}
