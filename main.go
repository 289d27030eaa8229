package tfsafe

import (
	"encoding/json"

	"github.com/tfsafe/tfsafe/internal/gateway"
	"github.com/tfsafe/tfsafe/internal/launcher"
	"github.com/tfsafe/tfsafe/internal/scriptplugin"
)

// Main lets this program serve as tfsafe's plugins. Call it first thing in main: it
// returns at once, unless Terraform has started the program as a plugin.
//
// Without it, or [Config.Launcher], everything else still works.
func Main() {
	launcher.Dispatch(map[launcher.Role]func(json.RawMessage) error{
		gateway.Role:               gateway.Serve,
		scriptplugin.ExternalRole:  scriptplugin.ServeExternal,
		scriptplugin.LocalExecRole: scriptplugin.ServeLocalExec,
	})
}
