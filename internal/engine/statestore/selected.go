package statestore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"

	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/state/location"
)

// RefuseUnselected stops a user who most likely means another state than this one: the one
// that plain Terraform would use, if that exists.
func (s *Store) RefuseUnselected(ctx context.Context, selected engine.Selected) error {
	if selected.Workspace != "" && selected.Workspace != s.At.Workspace {
		exists, err := s.hasOtherWorkspace(ctx, selected.Workspace)
		if err != nil {
			return err
		}
		if exists {
			return selected.WorkspaceError()
		}
	}
	if selected.Backend.Type == "" {
		return nil
	}
	request := s.request
	request.Type, request.Block, request.Computed, request.Settings = selected.Backend.Type, nil, false, maps.Clone(selected.Backend.Config)
	maps.DeleteFunc(request.Settings, func(_ string, value any) bool { return value == nil })
	if request.Type == "local" {
		for name, usual := range map[string]string{"path": "terraform.tfstate", "workspace_dir": "terraform.tfstate.d"} {
			path, _ := request.Settings[name].(string)
			if request.Settings[name] = path; !filepath.IsAbs(path) {
				request.Settings[name] = filepath.Join(s.Module.SourceDir, cmp.Or(path, usual))
			}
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
		"give that state's settings with --backend-config, or pass --backend %s to go on without it", selected.DataDir, request.Type, s.At.Type)
}

func (s *Store) hasOtherWorkspace(ctx context.Context, name string) (bool, error) {
	request := s.request
	request.Workspace, request.Settings = name, maps.Clone(request.Settings)
	s.anchorOwnWorkspaces(&request)
	other, err := s.open(request)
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
