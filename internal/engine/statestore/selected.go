package statestore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Selection is what plain Terraform would work on, going by this process's environment and the
// module's directory.
type Selection struct {
	// Workspace is empty for the default one, and SelectedBy names the variable or file that selects it.
	Workspace, SelectedBy string
	// backend is the one that init has recorded in dataDir.
	backend statefile.Backend
	dataDir string
}

// ReadSelection leaves out the workspace if one is requested, and the backend if one is configured.
func ReadSelection(source, requested string, configured backend.Config) Selection {
	selected := Selection{dataDir: cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform")}
	if !filepath.IsAbs(selected.dataDir) {
		selected.dataDir = filepath.Join(source, selected.dataDir)
	}
	if requested == "" {
		selected.Workspace, selected.SelectedBy = selectedWorkspace(selected.dataDir)
	}
	if selected.Workspace == location.DefaultWorkspace {
		selected.Workspace = ""
	}
	if configured.Type == "" && len(configured.Settings)+len(configured.Files)+len(configured.Data) == 0 {
		selected.backend, _ = statefile.ReadBackend(filepath.Join(selected.dataDir, "terraform.tfstate")) // there is seldom one
	}
	return selected
}

func selectedWorkspace(dataDir string) (name, by string) {
	if name := os.Getenv("TF_WORKSPACE"); name != "" {
		return name, "TF_WORKSPACE"
	}
	file := filepath.Join(dataDir, "environment")
	content, _ := bounded.ReadFile(file, 1<<10) // there is seldom one
	return strings.TrimSpace(string(content)), file
}

// WorkspaceError is for a selected workspace that exists, and would not be used.
func (s Selection) WorkspaceError() error {
	return fault.Invalid.Errorf("%s selects the workspace %q, and tfsafe goes only by its flag: pass --workspace %s, or --workspace default",
		s.SelectedBy, s.Workspace, s.Workspace)
}

// RefuseUnselected stops a user who most likely means another state than this one: the one
// that plain Terraform would use, if that exists.
func (s *Store) RefuseUnselected(ctx context.Context) error {
	given := s.Run.Inputs.Given
	selected := ReadSelection(given.Source, given.Workspace, given.Backend)
	if selected.Workspace != "" && selected.Workspace != s.At.Workspace {
		exists, err := s.hasOtherWorkspace(ctx, selected.Workspace)
		if err != nil {
			return err
		}
		if exists {
			return selected.WorkspaceError()
		}
	}
	if selected.backend.Type == "" {
		return nil
	}
	request := s.request
	request.Type = selected.backend.Type
	request.Block = nil
	request.Computed = false
	request.Settings = maps.Clone(selected.backend.Config)
	maps.DeleteFunc(request.Settings, func(_ string, value any) bool { return value == nil })
	if request.Type == "local" {
		for name, usual := range map[string]string{"path": "terraform.tfstate", "workspace_dir": "terraform.tfstate.d"} {
			path, _ := request.Settings[name].(string)
			if !filepath.IsAbs(path) {
				path = filepath.Join(s.Module.SourceDir, cmp.Or(path, usual))
			}
			request.Settings[name] = path
		}
	}
	var state guard.State
	other, err := s.open(request)
	if err == nil && other.At.Identity != s.At.Identity && (other.At.File == "" || other.At.File != s.At.File) {
		state, err = other.Read(ctx)
	}
	if err == nil && state.HoldsOnlyOwner() || ctx.Err() != nil {
		return ctx.Err()
	}
	return fault.Invalid.Errorf("%s was initialised for another state than the one that this deployment would use, in a backend of the type %s: "+
		"give that state's settings with --backend-config, or pass --backend %s to go on without it", selected.dataDir, request.Type, s.At.Type)
}

func (s *Store) hasOtherWorkspace(ctx context.Context, name string) (bool, error) {
	request := s.request
	request.Workspace = name
	request.Settings = maps.Clone(request.Settings)
	other, err := s.openAnchored(request)
	if err != nil {
		return false, nil //nolint:nilerr // this backend can have no workspace of that name
	}
	if other.At.Workspace == location.DefaultWorkspace { // as it is part of the state's name
		state, err := other.Read(ctx)
		return !state.Empty(), err
	}
	exists, err := other.selectWorkspace(ctx)
	if errors.Is(err, fault.NoWorkspaces) {
		return false, nil
	}
	return exists, err
}
