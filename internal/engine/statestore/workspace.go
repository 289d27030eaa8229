package statestore

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

// selectWorkspace aims commands at the state, and reports whether its workspace exists.
// If not it selects the default one, as most backends create a workspace that is merely read.
func (s *Store) selectWorkspace(ctx context.Context) (exists bool, err error) {
	if missing, err := s.driver.awaitsCreation(ctx); missing || err != nil {
		return false, err
	}
	if err := s.activate(ctx); err != nil {
		return false, err
	}
	if exists = s.workspaceSeen || s.At.Workspace == location.DefaultWorkspace; !exists {
		if err := s.workdir.SelectWorkspace(location.DefaultWorkspace); err != nil {
			return false, err
		}
		if exists, err = s.driver.hasWorkspace(ctx); !exists {
			return false, err
		}
	}
	s.workspaceSeen = true
	return true, s.workdir.SelectWorkspace(s.At.Workspace)
}

// ForWriting returns the commands that work on the state, whose workspace it creates
// if need be.
func (s *Store) ForWriting(ctx context.Context) (*exec.Workdir, error) {
	if _, err := s.ensureWorkspace(ctx); err != nil {
		return nil, err
	}
	return s.workdir, s.driver.beforeWrite()
}

// Terraform returns terraform-exec, set up to write the state.
func (s *Store) Terraform(ctx context.Context) (*tfexec.Terraform, error) {
	if err := s.Module.FileEnvironmentVariables(); err != nil {
		return nil, err
	}
	workdir, err := s.ForWriting(ctx)
	if err != nil {
		return nil, err
	}
	return workdir.Terraform()
}

// Apply applies the saved plan.
func (s *Store) Apply(ctx context.Context, options exec.ApplyOptions) (warnings []exec.Diagnostic, err error) {
	workdir, err := s.ForWriting(ctx)
	if err == nil {
		err = s.renewBackup()
	}
	if err != nil {
		return nil, errors.Join(supervise.ErrNotStarted, err)
	}
	if s.At.Hosted() { // whose saved plan may be no more than the name of a run
		return workdir.Apply(ctx, options)
	}
	if workdir, err = s.Run.ApplyWorkdir(s.At.Workspace); err != nil {
		return nil, errors.Join(supervise.ErrNotStarted, err)
	}
	started := false
	filesErr := s.Module.WithoutGenerated(func() {
		started = true
		warnings, err = workdir.Apply(ctx, options)
	})
	if filesErr != nil {
		s.active = nil // so that the next command writes them again, or fails
	}
	if !started {
		return nil, errors.Join(supervise.ErrNotStarted, filesErr)
	}
	s.FreeLockOfKilled(ctx, err)
	return warnings, err
}

// ForPlan is like ForWriting, for a plan that may be applied. A saved plan is tied to
// its workspace, so that has to exist. created says whether it is new.
func (s *Store) ForPlan(ctx context.Context) (workdir *exec.Workdir, created bool, err error) {
	if created, err = s.ensureWorkspace(ctx); err != nil {
		return nil, false, err
	}
	return s.workdir, created, s.driver.beforePlan(ctx)
}

func (s *Store) ensureWorkspace(ctx context.Context) (created bool, err error) {
	if exists, err := s.selectWorkspace(ctx); err != nil || exists {
		return false, err
	}
	if err := s.driver.createWorkspace(ctx); err != nil {
		return false, err
	}
	s.workspaceSeen = true
	_, err = s.selectWorkspace(ctx)
	return true, err
}

// ForObserving returns the commands for a plan that is only looked at. In place of a
// workspace that does not exist they use an empty local state of the same name.
func (s *Store) ForObserving(ctx context.Context) (*exec.Workdir, error) {
	if exists, err := s.selectWorkspace(ctx); err != nil {
		return nil, err
	} else if exists {
		return s.workdir, s.driver.beforePlan(ctx)
	}
	scratch, err := s.open(location.Request{Type: "local", Workspace: s.At.Workspace, StateDir: s.Run.Dir.ScratchStates()})
	if err != nil {
		return nil, err
	}
	scratch.workspaceSeen = true
	_, err = scratch.selectWorkspace(ctx)
	return scratch.workdir, err
}
