package tfsafe

import "github.com/tfsafe/tfsafe/internal/launcher"

// Main lets this program serve as tfsafe's plugins. Call it first thing in main: it
// returns at once, unless Terraform has started the program as a plugin.
//
// Without it, or [Config.Launcher], everything else still works.
func Main() {
	launcher.Dispatch(nil)
}
