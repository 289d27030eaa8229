package statestore

import (
	"context"
	"errors"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
)

// Probe asks the backend whether it has workspaces. Locking is only inferred.
func (s *Store) Probe(ctx context.Context) (backend.Capabilities, error) {
	exists, err := s.selectWorkspace(ctx)
	if err != nil {
		return backend.Capabilities{}, err
	}
	found := s.At.Capabilities()
	if !exists && s.At.Hosted() { // where init, and so any listing, waits for the workspace
		return found, nil
	}
	switch _, err := s.workdir.Workspaces(ctx); {
	case errors.Is(err, fault.NoWorkspaces):
		found.Workspaces = seen(backend.No, "the backend refused to list workspaces, as it has none")
	case err != nil:
		return backend.Capabilities{}, err
	case found.Workspaces.Support != backend.No: // a cloud block lists its one workspace
		found.Workspaces = seen(backend.Yes, "the backend listed its workspaces")
	}
	return found, nil
}

// ProbeLocking tries whether locks exclude, in the default workspace if the state's
// own does not exist. It needs what a plan needs.
func (s *Store) ProbeLocking(ctx context.Context) (backend.Capability, error) {
	exists, err := s.selectWorkspace(ctx)
	if err == nil && exists {
		err = s.driver.beforeWrite()
	}
	if err != nil {
		return backend.Capability{}, err
	}
	excludes, err := s.workdir.LocksExclude(ctx)
	if !excludes {
		return seen(backend.No, "a second command went ahead while the first was at work"), err
	}
	return seen(backend.Yes, "a second command was refused while the first held the lock"), nil
}

func seen(support backend.Support, why string) backend.Capability {
	return backend.Capability{Support: support, Seen: true, Why: why}
}
