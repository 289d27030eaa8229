package tfsafe

import (
	"encoding/json"

	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
	"github.com/tfsafe/tfsafe/internal/plugin/script"
)

// Mode says when one of tfsafe's plugins is used.
type Mode string

// The modes.
const (
	// Auto uses it where it helps, if there is a launcher.
	Auto Mode = ""
	// Always uses it wherever it can serve, and requires a launcher.
	Always Mode = "always"
	// Never leaves all to Terraform.
	Never Mode = "never"
)

// Main lets this program serve as tfsafe's plugins. Call it first thing in main: it
// returns at once, unless Terraform has started the program as a plugin.
//
// A program that neither calls it nor sets [Config.Launcher] still deploys safely. But large
// providers are slow, a kill leaves more for a person to do, and scripts get no help.
func Main() {
	launcher.Dispatch(map[launcher.Role]func(json.RawMessage) error{
		gateway.Role:             gateway.Serve,
		gateway.RecordingRole:    gateway.Serve,
		gateway.TranscribingRole: gateway.Serve,
		script.ExternalRole:      script.ServeExternal,
		script.LocalExecRole:     script.ServeLocalExec,
	})
}
