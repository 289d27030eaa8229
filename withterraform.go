package tfsafe

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/guard"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
)

// WithTerraform is for commands that tfsafe lacks, such as import and state mv. It
// calls use with terraform-exec set up for the deployment, and the file of its
// variables, while no other call for the ID can run.
//
// The state is checked first, except that an unknown outcome does not stand in the
// way: importing the objects is how to resolve one. What use runs is not supervised.
func (e *Engine) WithTerraform(ctx context.Context, d Deployment, use func(tf *tfexec.Terraform, varFile string) error) (Result, error) {
	return e.do(ctx, d, engine.Maintaining, func(c *call, ctx context.Context) (Result, error) {
		store, state, err := c.openForMaintenance(ctx, opening{})
		if err != nil {
			return Result{}, err
		}
		lease, err := c.supply(ctx, store, state)
		if err != nil {
			return Result{}, err
		}
		defer lease.Close()
		tf, err := c.terraformFor(ctx, store, lease)
		if err != nil {
			return Result{}, err
		}
		useErr := use(tf, store.Run.VarFile())
		checked, err := c.check(ctx, store)
		if err != nil {
			return Result{}, errors.Join(useErr, err)
		}
		result, err := c.publish(checked.State(), nil)
		return result, errors.Join(useErr, err)
	})
}

// openForMaintenance is like openChecked, and goes past an unknown outcome.
func (c *call) openForMaintenance(ctx context.Context, how opening) (*statestore.Store, guard.State, error) {
	store, checked, err := c.openChecked(ctx, how)
	if !errors.Is(err, ErrOutcomeUnknown) {
		return store, checked.State(), err
	}
	state, err := store.Read(ctx)
	if err != nil || how.place != "" {
		return store, state, err
	}
	if how.place, err = store.Module.Misplaced(state.Document); err != nil || how.place == "" {
		return store, state, err
	}
	return c.openForMaintenance(ctx, how)
}

func (c *call) terraformFor(ctx context.Context, store *statestore.Store, lease *providers.Lease) (*tfexec.Terraform, error) {
	// Whatever is run may write the state with these versions.
	if err := c.guard.Pin(lease.Versions(), store.Module.PlaceToPin()); err != nil {
		return nil, err
	}
	if err := store.Module.FileEnvironmentVariables(); err != nil {
		return nil, err
	}
	workdir, err := store.ForWriting(ctx)
	if err != nil {
		return nil, err
	}
	return workdir.Terraform()
}
