package statestore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// driver is what differs between kinds of backend.
type driver interface {
	// read returns nil where there is no state.
	read(context.Context) (*statefile.State, error)
	// awaitsCreation reports whether init has to wait for createWorkspace.
	awaitsCreation(context.Context) (bool, error)
	// beforeInit refuses settings under which any command could harm a state.
	beforeInit(context.Context) error
	// hasWorkspace and createWorkspace are for a named workspace.
	hasWorkspace(context.Context) (bool, error)
	createWorkspace(context.Context) error
	// beforePlan refuses a state that no saved plan can be made for.
	beforePlan(context.Context) error
	// beforeWrite precedes any command that may write the state, and beforePush the
	// replacement of the state over by next.
	beforeWrite() error
	beforePush(ctx context.Context, next, over guard.State) error
	// lockable reports whether asking for the lock would leave the backend as it is.
	lockable() bool
	// lockDate returns when a lock was asked for, or the zero time if that is not known.
	lockDate(context.Context, *exec.LockError) time.Time
	unlock(ctx context.Context, id string) error
	// forceUnlock is the step of unlock that frees a lock whose ID has been checked.
	forceUnlock(ctx context.Context, id string) error
	delete(context.Context) error
	beside(context.Context) (guard.Beside, error)
	// explain turns the failure of a command on that workspace into one that names a way out.
	explain(ctx context.Context, workspace string, err error) error
}

func driverFor(s *Store) driver {
	switch generic := (genericDriver{s}); s.At.Type {
	case "local":
		return localDriver{generic}
	case "http":
		return httpDriver{generic}
	case "kubernetes":
		return kubernetesDriver{generic}
	case "s3", "cos", "consul":
		return keyedDriver{generic}
	case "azurerm":
		return azureDriver{generic}
	case "remote", "cloud":
		return hostedDriver{generic}
	default:
		return generic
	}
}

// genericDriver does everything through Terraform. The other drivers build on it.
type genericDriver struct{ *Store }

func (d genericDriver) read(ctx context.Context) (*statefile.State, error) {
	if exists, err := d.selectWorkspace(ctx); !exists || err != nil {
		return nil, err
	}
	return d.pull(ctx)
}

func (d genericDriver) hasWorkspace(ctx context.Context) (bool, error) {
	names, err := d.workdir.Workspaces(ctx)
	if errors.Is(err, fault.NoWorkspaces) {
		return false, location.NoWorkspaces(d.At.Type, d.At.Workspace)
	}
	return slices.Contains(names, d.At.Workspace), err
}

func (d genericDriver) createWorkspace(ctx context.Context) error {
	err := d.workdir.CreateWorkspace(ctx, d.At.Workspace)
	// Only some of the other drivers can free the lock of a workspace that does not exist yet.
	if _, generic := d.driver.(genericDriver); generic && errors.Is(err, fault.StateLocked) && !d.At.LockEndsWithHolder() {
		return d.beyondTerraform(d.At.Workspace, err)
	}
	return err
}

func (genericDriver) awaitsCreation(context.Context) (bool, error) { return false, nil }
func (genericDriver) beforeInit(context.Context) error             { return nil }
func (genericDriver) beforePlan(context.Context) error             { return nil }
func (genericDriver) beforeWrite() error                           { return nil }
func (genericDriver) lockable() bool                               { return true }

func (genericDriver) explain(_ context.Context, _ string, err error) error { return err }

// beforePush makes a record where there is none, since the first push to such a place
// gets a new lineage. A second keeps its own.
func (d genericDriver) beforePush(ctx context.Context, _, over guard.State) error {
	if over.Lineage != "" {
		return nil
	}
	return d.push(ctx, guard.State{Snapshot: ledger.Snapshot{Lineage: rand.Text(), Serial: 1}})
}

func (d genericDriver) delete(ctx context.Context) error {
	if exists, err := d.deletable(ctx); !exists || err != nil {
		return err
	}
	if d.At.Workspace == location.DefaultWorkspace {
		return fmt.Errorf("the %s backend cannot delete its default workspace: %w", d.At.Type, errors.ErrUnsupported)
	}
	if d.unlisted {
		return fmt.Errorf("the backend's listing does not show the workspace, so Terraform cannot delete it: %w", errors.ErrUnsupported)
	}
	d.workspaceSeen = false
	return d.workdir.DeleteWorkspace(ctx, d.At.Workspace)
}
