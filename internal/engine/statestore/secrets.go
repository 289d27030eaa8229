package statestore

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/state/kubestate"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// beforeInit looks at the Secrets before Terraform does, since every command of Terraform's,
// even init and state pull, stores an empty state over one that it cannot find.
func (d kubernetesDriver) beforeInit(ctx context.Context) error {
	return d.requireReadable(ctx, d.touchedWorkspaces()...)
}

// read needs no command for a state that is in order. Before any command it looks again, as an apply may have torn the state since init.
func (d kubernetesDriver) read(ctx context.Context) (*statefile.State, error) {
	if d.active == d.Store {
		if state, err := d.readSecrets(ctx); state != nil || err != nil {
			return state, err
		}
		if err := d.requireReadable(ctx, d.At.Workspace); err != nil {
			return nil, err
		}
	}
	return d.genericDriver.read(ctx)
}

// readSecrets returns nil where the state is left for Terraform to read.
func (d kubernetesDriver) readSecrets(ctx context.Context) (*statefile.State, error) {
	cluster, err := d.surveyor(ctx)
	if cluster == nil {
		return nil, err
	}
	if exists, err := d.selectWorkspace(ctx); !exists || err != nil {
		return nil, err
	}
	return cluster.State(ctx, d.At.Workspace)
}

// hasWorkspace also goes by the Secret's name, as Terraform lists only Secrets that have their labels.
func (d kubernetesDriver) hasWorkspace(ctx context.Context) (bool, error) {
	cluster, err := d.cluster(ctx)
	if err != nil {
		return d.genericDriver.hasWorkspace(ctx)
	}
	survey, err := cluster.Survey(ctx, d.At.Workspace)
	return survey.HasState(), err
}

// surveyor returns nil where the Secrets need no survey, or can do without one.
func (d kubernetesDriver) surveyor(ctx context.Context) (*kubestate.Client, error) {
	if !d.Run.Features.SecretsByLabel {
		return nil, nil
	}
	cluster, err := d.cluster(ctx)
	switch {
	case err == nil:
		return cluster, nil
	case len(d.At.Texts("labels")) == 0: // Terraform itself has given the Secrets all that it then looks for.
		return nil, nil
	case errors.Is(err, kubestate.ErrLogin):
		return nil, fault.Invalid.Errorf("Terraform erases a state whose Secrets lack the backend's labels, and those cannot be checked, as %s. "+
			"Leave labels out, or log in with a token, a certificate or an exec plugin", err.Error())
	default:
		return nil, err
	}
}

func (d kubernetesDriver) requireReadable(ctx context.Context, workspaces ...string) error {
	cluster, err := d.surveyor(ctx)
	if cluster == nil {
		return err
	}
	for _, workspace := range workspaces {
		survey, err := cluster.Survey(ctx, workspace)
		own := workspace == d.At.Workspace
		switch {
		case err != nil:
			return err
		case !own && survey.HoldsNothing(): // Workspaces with different labels share the empty default one.
		case survey.Obstacle != nil:
			return survey.Obstacle
		case survey.Torn && !own:
			return fault.BackendUnreachable.Errorf("init reads the default workspace, whose state is torn between its Secrets: mend that one first")
		case survey.Torn && survey.Lock.ID != "":
			return fmt.Errorf("%w, or is being written: %w", statefile.ErrDamaged, leaseError(survey.Lock))
		case survey.Torn:
			return fmt.Errorf("%w: a write stopped between two of its Secrets. Call again with the Dir or the stash of that apply, "+
				"if that has rescued the state. Otherwise restore the Secrets from a backup, or delete them to start over", statefile.ErrDamaged)
		}
	}
	return nil
}

// beforePush takes a torn state out of the way, since Terraform replaces none that it cannot read.
func (d kubernetesDriver) beforePush(ctx context.Context, next, over guard.State) error {
	if over.Torn {
		if err := d.removeTorn(ctx); err != nil {
			return err
		}
	}
	return d.genericDriver.beforePush(ctx, next, over)
}

func (d kubernetesDriver) removeTorn(ctx context.Context) error {
	cluster, err := d.cluster(ctx)
	if err != nil {
		return err
	}
	survey, err := cluster.Survey(ctx, d.At.Workspace)
	switch {
	case err != nil:
		return err
	case survey.Lock.ID != "":
		return leaseError(survey.Lock)
	case !survey.Torn || survey.Obstacle != nil:
		return fault.StateLocked.Errorf("another run has just written the state: call again")
	}
	d.Run.Report.Notify(ctx, "replacing the state's Secrets, whose last write was cut short")
	return cluster.Delete(ctx, survey.Record)
}
