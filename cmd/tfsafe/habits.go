package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/fault"
)

// warnOfSteering names the variables that would steer plain Terraform, and have no effect here.
// None of those changes a result.
func (a *app) warnOfSteering() {
	passed, _ := exec.Environment([]string{"*"}, nil) // the pattern is valid
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		heeded := name == "TF_CLI_CONFIG_FILE" || name == "TF_WORKSPACE" || strings.HasPrefix(name, "TF_CLI_ARGS")
		if strings.HasPrefix(name, "TF_") && value != "" && passed[name] == "" && !heeded {
			printLine(a.stderr, "Warning: %s is ignored, since tfsafe goes only by its own flags.", name)
		}
	}
}

// harmlessArguments change only what Terraform prints or asks, or say what it does anyway.
var harmlessArguments = []string{
	"no-color", "compact-warnings", "concise", "json", "input", "auto-approve", "detailed-exitcode", "reconfigure",
	"lock=true", "refresh=true", "backend=true", "get=true", "upgrade=false", "lockfile=readonly",
}

// flagsInstead maps Terraform's flags to what does the same here.
var flagsInstead = map[string]string{
	"var": "--var", "var-file": "--var-file", "target": "--target", "replace": "--replace", "parallelism": "--parallelism",
	"lock-timeout": "--lock-timeout", "lock": "--no-lock, with observe", "refresh": "--no-refresh", "refresh-only": "--refresh-only",
	"backend-config": "--backend-config", "upgrade": "--upgrade", "plugin-dir": "--provider-mirror", "destroy": "tfsafe destroy",
	"state": "--backend local --backend-config path=FILE", "out": "--plan-json", "migrate-state": "tfsafe move",
}

// refuseArgumentsInEnvironment quotes no value, since one may be a secret.
func refuseArgumentsInEnvironment() error {
	for _, suffix := range []string{"", "_init", "_get", "_plan", "_apply", "_destroy", "_refresh"} {
		variable := "TF_CLI_ARGS" + suffix
		for word := range strings.FieldsSeq(os.Getenv(variable)) {
			argument := strings.TrimLeft(strings.Trim(word, `"'`), "-")
			name, _, _ := strings.Cut(argument, "=")
			switch {
			case slices.Contains(harmlessArguments, name), slices.Contains(harmlessArguments, argument):
			case flagsInstead[name] != "":
				return fault.Invalid.Errorf("%s holds -%s, which would not reach Terraform: unset it, and use %s", variable, name, flagsInstead[name])
			default:
				return fault.Invalid.Errorf("%s holds an argument that would not reach Terraform, and that tfsafe has no flag for: unset it", variable)
			}
		}
	}
	return nil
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
