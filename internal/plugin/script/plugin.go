// Package script serves the external data source and the local-exec
// provisioner through package platform. Both replace the stock ones and have the same
// schemas, so no module file, lock file or state changes.
package script

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
	"github.com/tfsafe/tfsafe/platform"
)

// CannotRun is in every diagnostic about a script that could not be started, or
// that the embedded shell stopped.
const CannotRun = "tfsafe cannot run this here"

// The roles that the launcher plays for this package.
const (
	ExternalRole  launcher.Role = "external"
	LocalExecRole launcher.Role = "local-exec"
)

const (
	providerName    = "terraform-provider-external"
	provisionerName = "terraform-provisioner-local-exec"
)

// Settings are the caller's choices, which reach the plugins in a file.
type Settings struct {
	Interpreters map[string][]string `json:"interpreters,omitempty"`
	POSIXShell   bool                `json:"posix_shell,omitempty"`
}

// PlaceExternal puts the provider in dir, for a dev_overrides entry to name.
func PlaceExternal(executable, dir string, settings Settings) error {
	_, err := launcher.Place(executable, dir, providerName, ExternalRole, settings)
	return err
}

// PlaceLocalExec puts the provisioner where Terraform prefers it to its own.
func PlaceLocalExec(executable, dataDir string, settings Settings) error {
	_, err := launcher.Place(executable, provisionerDir(dataDir), provisionerName, LocalExecRole, settings)
	return err
}

// RemoveLocalExec brings the built-in provisioner back.
func RemoveLocalExec(dataDir string) error {
	err := launcher.Remove(provisionerDir(dataDir), provisionerName)
	if os.Remove(provisionerDir(dataDir)) == nil { // if it is empty, since it may be in the caller's directory
		_ = os.Remove(filepath.Dir(provisionerDir(dataDir)))
	}
	return err
}

func provisionerDir(dataDir string) string {
	return filepath.Join(dataDir, "plugins", runtime.GOOS+"_"+runtime.GOARCH)
}

func decodeSettings(encoded json.RawMessage) (settings Settings, err error) {
	err = json.Unmarshal(encoded, &settings)
	return settings, err
}

// describeFailure marks the errors that trying again cannot cure.
func describeFailure(err error) string {
	if errors.Is(err, platform.ErrNoInterpreter) || errors.Is(err, platform.ErrInvalid) {
		return CannotRun + ": " + err.Error()
	}
	return err.Error()
}

// config is a block's arguments. Terraform has checked their types, so the
// conversions fail only for unknown values, which then read as empty.
type config map[string]tftypes.Value

func (c config) text(name string) (text string) {
	_ = c[name].As(&text)
	return text
}

// list and pairs leave out null elements.
func (c config) list(name string) (texts []string) {
	var elements []tftypes.Value
	_ = c[name].As(&elements)
	for _, element := range elements {
		var text string
		if !element.IsNull() && element.As(&text) == nil {
			texts = append(texts, text)
		}
	}
	return texts
}

func (c config) pairs(name string) map[string]string {
	var elements map[string]tftypes.Value
	_ = c[name].As(&elements)
	pairs := map[string]string{}
	for key, element := range elements {
		if !element.IsNull() {
			pairs[key] = config(elements).text(key)
		}
	}
	return pairs
}
