package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/source"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// refuseUnknownDeployment is for a default ID. If that is all that leads to the state, an old
// deployment under a new name would be taken for a new one, and be created again or never destroyed.
func (a *app) refuseUnknownDeployment(cmd *cobra.Command, f *runFlags, dir string, d tfsafe.Deployment) error {
	if hasLocalState(dir, d.ID) {
		return nil
	}
	var refusal error
	orphan := orphanIn(dir)
	switch {
	case cmd.Name() == "destroy":
		refusal = fault.Invalid.Errorf(`there is no deployment %q under %s, so nothing was destroyed: pass --id with the name that "tfsafe list" shows`, d.ID, dir)
	case cmd.Name() != "deploy":
	case source.IsArchive(d.Source, d.Version):
		refusal = fault.Invalid.Errorf("the address of an archive changes with its version, and the next one would create everything again: " +
			"name the deployment with --id")
	case orphan != "":
		refusal = fault.Invalid.Errorf("the deployment %q still has objects, and its source is gone. If this is that module, pass its name as --id; "+
			"if it is a new deployment, pass --id %q", orphan, d.ID)
	}
	if refusal == nil || !a.keepsStateUnderDir(cmd.Context(), f, dir, d) {
		return nil
	}
	return refusal
}

// refuseDestroyOfPlainState is for an --id that may be mistyped, and would lead to the state of plain Terraform.
func refuseDestroyOfPlainState(cmd *cobra.Command, dir string, d tfsafe.Deployment) error {
	usesDefaultState := d.Backend.Type == "" && cmp.Or(d.Workspace, "default") == "default"
	if cmd.Name() != "destroy" || !usesDefaultState || rundir.Exists(runsIn(dir), d.ID) {
		return nil
	}
	file := filepath.Join(d.Source, "terraform.tfstate")
	if !statestore.HasObjectsWithoutOwner(file) {
		return nil
	}
	return fault.Invalid.Errorf("there is no deployment %q under %s, and %s names none: to destroy what that state has, leave out --id", d.ID, dir, file)
}

// hasLocalState also counts a state that has been destroyed.
func hasLocalState(dir, id string) (found bool) {
	_ = filepath.WalkDir(rundir.LocalStatesOf(runsIn(dir), id), func(_ string, file fs.DirEntry, err error) error { // there may be none
		found = found || err == nil && !file.IsDir()
		return err
	})
	return found
}

// orphanIn returns the default ID of a deployment that has objects in a state under dir, and whose source is gone.
func orphanIn(dir string) string {
	for _, id := range rundir.IDs(runsIn(dir)) {
		path, _, _ := strings.Cut(id, "//")
		_, err := os.Stat(path)
		if workspace := strings.LastIndex(path, "#"); err != nil && workspace >= 0 {
			_, err = os.Stat(path[:workspace])
		}
		if filepath.IsAbs(path) && errors.Is(err, fs.ErrNotExist) && statestore.RequireNoObjectsUnder(rundir.LocalStatesOf(runsIn(dir), id), "") != nil {
			return id
		}
	}
	return ""
}

// keepsStateUnderDir reports whether neither the flags nor the module give the state a place.
func (a *app) keepsStateUnderDir(ctx context.Context, f *runFlags, dir string, d tfsafe.Deployment) bool {
	settings, err := inputs.BackendSettings(d.Backend, inputs.ModuleFiles{}, &inputs.Secrets{})
	if err != nil || settings["path"] != nil || cmp.Or(d.Backend.Type, "local") != "local" {
		return false
	}
	config := f.install
	if err := a.useUserConfig(&config, dir, d.Source); err != nil {
		return false // the engine itself reports it
	}
	underDir := true
	_ = withModule(ctx, dir, config, d.Source, d.Version, func(module source.Module) error { // and likewise
		top, err := tfconfig.Load(ctx, module.Dir, config.Product == install.OpenTofu)
		if err != nil || d.ModuleName != "" {
			underDir = module.Dir == "" && !rundir.Exists(runsIn(dir), d.ID) || d.ModuleName != ""
			return nil
		}
		inPlace := module.Package == "" && (d.InPlace || d.PreferInPlace)
		underDir = !placesOwnState(top, d, inPlace, module.Package == "")
		return nil
	})
	return underDir
}

func placesOwnState(top *tfconfig.Module, d tfsafe.Deployment, inPlace, isLocal bool) bool {
	if top.Backend != nil && d.Backend.Type == "" {
		if top.Backend.Type != "local" {
			return true
		}
		path, _ := tfconfig.Text(tfconfig.Attribute(top.Backend.Body, "path"))
		if filepath.IsAbs(path) || path != "" && (inPlace || isLocal && !filepath.IsLocal(path)) {
			return true
		}
	}
	file := "terraform.tfstate"
	if !slices.Contains([]string{"", "default"}, d.Workspace) {
		file = filepath.Join("terraform.tfstate.d", d.Workspace, file)
	}
	_, err := os.Stat(filepath.Join(top.Dir, file))
	return err == nil
}
