package statestore

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/state/hosted"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// hostedDriver is for HCP Terraform and its like. It asks the service about the workspace,
// because init either fails on a missing one or creates it, often for remote execution.
type hostedDriver struct{ genericDriver }

func (d hostedDriver) connect(ctx context.Context) (*hosted.Workspace, error) {
	at := d.At
	if d.computed {
		var err error
		if at, err = d.evaluate(ctx); err != nil {
			return nil, err
		}
	}
	return hosted.Connect(ctx, hosted.Config{At: at, Env: d.Run.Inputs.Env, CLI: d.Run.Inputs.CLI, OpenTofu: d.Run.Features.OpenTofu})
}

// evaluate has OpenTofu work out a block that uses variables, and reads init's record of it.
func (d hostedDriver) evaluate(ctx context.Context) (*location.Location, error) {
	if err := d.activate(ctx); err != nil {
		return nil, err
	}
	record, err := statefile.ReadBackend(filepath.Join(d.Run.DataDir(), secretfile.BackendRecord))
	if err != nil {
		return nil, fmt.Errorf("reading the backend's settings as init has recorded them: %w", err)
	}
	if d.At.Type == "cloud" && location.LeavesWorkspaceOpen(record.Config) {
		return nil, fault.Invalid.Errorf("a cloud block that uses variables cannot leave the workspace open: give it a workspaces block with a name or tags")
	}
	at, err := location.Resolve(location.Request{Type: d.At.Type, Block: record.Config, Workspace: d.At.Workspace, Env: d.Run.Inputs.Env})
	if err == nil {
		d.Run.Secrets.Add(at.Secrets...)
	}
	return at, err
}

func (d hostedDriver) awaitsCreation(ctx context.Context) (bool, error) {
	if d.workspaceSeen {
		return false, nil
	}
	workspace, err := d.connect(ctx)
	if err != nil {
		return false, err
	}
	status, err := workspace.Status(ctx)
	d.workspaceSeen = status != hosted.Missing
	return !d.workspaceSeen, err
}

func (d hostedDriver) createWorkspace(ctx context.Context) error {
	workspace, err := d.connect(ctx)
	if err != nil {
		return err
	}
	d.Run.Report.Notify(ctx, "creating the workspace %s, with local execution", workspace)
	return workspace.Create(ctx)
}

// beforePlan asks afresh, since a remote plan would upload the module and its variables.
func (d hostedDriver) beforePlan(ctx context.Context) error {
	workspace, err := d.connect(ctx)
	if err != nil {
		return err
	}
	if status, err := workspace.Status(ctx); err != nil || status != hosted.RunsRemotely {
		return err
	}
	return fault.Invalid.Errorf("the workspace %s runs Terraform on other machines, which gives no saved plan to check and apply here: "+
		"choose local execution in the workspace's settings (Execution Mode: Local)", workspace)
}

// beforePush gives a workspace that holds nothing the lineage of next. That takes a state
// in clear, which a module that encrypts its state would not read.
func (d hostedDriver) beforePush(ctx context.Context, next, over guard.State) error {
	if over.Lineage == next.Lineage || !over.Empty() || d.Module.Top().Encrypts {
		return d.genericDriver.beforePush(ctx, next, over)
	}
	empty := new(statefile.State).Restamp(next.Lineage, 0, statefile.Mark{})
	if _, err := d.ensureWorkspace(ctx); err != nil {
		return err
	}
	if err := d.Holder(ctx); err != nil {
		return err
	}
	workspace, err := d.connect(ctx)
	if err != nil {
		return err
	}
	return workspace.SetLineage(ctx, next.Lineage, empty, func() error {
		now, err := d.Read(ctx)
		if err == nil && !now.Same(over.Snapshot) {
			return fault.StateLocked.Errorf("another run has just written the state of %s: call again", workspace)
		}
		return err
	})
}

func (d hostedDriver) forceUnlock(ctx context.Context, _ string) error {
	workspace, err := d.connect(ctx)
	if err != nil {
		return err
	}
	return workspace.ForceUnlock(ctx)
}

func (d hostedDriver) delete(ctx context.Context) error {
	if exists, err := d.deletable(ctx); !exists || err != nil {
		return err
	}
	return fmt.Errorf("a hosted workspace holds settings as well: %w", errors.ErrUnsupported)
}
