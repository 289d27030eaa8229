package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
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

// selected reads what plain Terraform would work on in a source that is a directory.
func (f *runFlags) selected(address string) engine.Selected {
	dataDir := cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform")
	if !filepath.IsAbs(dataDir) {
		dataDir = filepath.Join(address, dataDir)
	}
	selected := engine.Selected{DataDir: dataDir}
	if f.workspace == "" {
		if selected.Workspace, selected.By = os.Getenv("TF_WORKSPACE"), "TF_WORKSPACE"; selected.Workspace == "" {
			selected.By = filepath.Join(dataDir, "environment")
			name, _ := bounded.ReadFile(selected.By, 1<<10) // there is seldom one
			selected.Workspace = strings.TrimSpace(string(name))
		}
		if selected.Workspace == "default" {
			selected.Workspace = ""
		}
	}
	if f.backend.kind == "" && len(f.backend.settings) == 0 {
		selected.Backend, _ = statefile.ReadBackend(filepath.Join(dataDir, "terraform.tfstate"))
	}
	return selected
}

// refuseLocalWorkspace is for a selected workspace whose state is where the engine will not
// look: in the source, or in the deployment that has that workspace in its default ID.
func refuseLocalWorkspace(selected engine.Selected, dir, id, address string) error {
	if selected.Workspace == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Join(address, "terraform.tfstate.d", selected.Workspace)); err == nil || rundir.Exists(runsIn(dir), id+"#"+selected.Workspace) {
		return selected.WorkspaceError()
	}
	return nil
}
