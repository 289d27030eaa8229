package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
)

// warnOfSteering names the variables that would steer plain Terraform, and have no effect here.
func (a *app) warnOfSteering(workspace string) {
	passed, _ := exec.Environment([]string{"*"}, nil) // the pattern is valid
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		heeded := name == "TF_CLI_CONFIG_FILE" || name == "TF_WORKSPACE" && value == cmp.Or(workspace, "default")
		if strings.HasPrefix(name, "TF_") && value != "" && passed[name] == "" && !heeded {
			printLine(a.stderr, "Warning: %s is ignored, since tfsafe goes only by its own flags.", name)
		}
	}
}

// refuseLocalWorkspace is for a selected workspace whose state is where the engine will not
// look: in the source, or in the deployment that has that workspace in its default ID.
func refuseLocalWorkspace(selected statestore.Selection, dir, id, address string) error {
	if selected.Workspace == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Join(address, "terraform.tfstate.d", selected.Workspace)); err == nil || rundir.Exists(runsIn(dir), id+"#"+selected.Workspace) {
		return selected.WorkspaceError()
	}
	return nil
}
