package statestore

import (
	"context"
	"errors"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/kubestate"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// kubernetesDriver goes to the cluster's API for what Terraform cannot do there.
type kubernetesDriver struct{ genericDriver }

// cluster fails with [errors.ErrUnsupported] if only Terraform can reach it.
func (d kubernetesDriver) cluster(ctx context.Context) (*kubestate.Client, error) {
	if d.computed {
		return nil, errComputedBackend
	}
	return kubestate.New(ctx, kubestate.Config{Location: d.At, Env: d.Run.Inputs.Env, Dir: d.Run.Root()})
}

// touchedWorkspaces are the deployment's, and the default one, which init creates.
func (d kubernetesDriver) touchedWorkspaces() []string {
	return slices.Compact([]string{d.At.Workspace, location.DefaultWorkspace})
}

// unlock does without init, which a held Lease blocks until there is a Secret.
func (d kubernetesDriver) unlock(ctx context.Context, id string) error {
	cluster, err := d.cluster(ctx)
	if errors.Is(err, errors.ErrUnsupported) {
		d.Run.Report.Notify(ctx, "unlocking through Terraform: %v", err)
		return d.genericDriver.unlock(ctx, id)
	} else if err != nil {
		return err
	}
	var other error
	for _, workspace := range d.touchedWorkspaces() {
		record, err := cluster.Record(ctx, workspace)
		switch lock := record.Lock; {
		case err != nil:
			return err
		case lock.ID == "":
		case lock.ID == id:
			if err = cluster.Unlock(ctx, lock); err == nil {
				d.Run.Report.Notify(ctx, "freed the lock %s", id)
			}
			return err
		case other == nil && (workspace == d.At.Workspace || !record.HasState()):
			other = leaseError(lock)
		}
	}
	return other
}

func leaseError(lock kubestate.Lock) error {
	return fault.StateLocked.Wrap(&exec.LockError{ID: lock.ID, Who: lock.Who, Operation: lock.Operation, Created: lock.Created})
}

// delete takes no lock, which a crash would leave behind. It deletes only Secrets and
// Leases that have not changed since before it saw the state empty.
func (d kubernetesDriver) delete(ctx context.Context) error {
	cluster, err := d.cluster(ctx)
	if errors.Is(err, errors.ErrUnsupported) && d.At.Workspace != location.DefaultWorkspace {
		return d.genericDriver.delete(ctx)
	} else if err != nil {
		return err
	}
	for _, workspace := range d.touchedWorkspaces() {
		record, err := cluster.Record(ctx, workspace)
		if err != nil {
			return err
		}
		own, state := workspace == d.At.Workspace, &statefile.State{}
		if record.HasState() {
			state, err = d.pullWorkspace(ctx, workspace)
		}
		switch {
		case !own && (err != nil || record.Lock.ID != "" || !d.state(state).Empty()):
			return ctx.Err() // it is somebody else's
		case err != nil:
			return err
		case record.Lock.ID != "":
			return leaseError(record.Lock)
		case !d.state(state).Empty():
			return fault.Invalid.Errorf("the state has just been filled again: destroy the deployment first")
		}
		if err := cluster.Delete(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

func (d kubernetesDriver) pullWorkspace(ctx context.Context, name string) (*statefile.State, error) {
	if err := errors.Join(d.activate(ctx), d.workdir.SelectWorkspace(name)); err != nil {
		return nil, err
	}
	return d.pull(ctx)
}
