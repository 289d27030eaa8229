package tfsafe

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
)

// WithTerraform is for commands that tfsafe lacks, such as taint and graph. It
// calls use with terraform-exec set up for the deployment, and the file of its
// variables, while no other call for the ID can run.
//
// The state is checked first, except that an unknown outcome does not stand in the
// way. What use runs is not supervised, and its output is not redacted.
func (e *Engine) WithTerraform(ctx context.Context, d Deployment, use func(tf *tfexec.Terraform, varFile string) error) (Result, error) {
	return e.do(ctx, d, engine.Maintaining, func(c *call, ctx context.Context) (Result, error) {
		store, checked, err := c.openChecked(ctx, opening{})
		if err != nil && checked.Unknown() == nil {
			return Result{}, err
		}
		lease, err := c.supply(ctx, store, checked.State())
		if err != nil {
			return Result{}, err
		}
		defer lease.Close(ctx)
		tf, err := c.terraformFor(ctx, store, lease)
		if err != nil {
			return Result{}, err
		}
		useErr := use(tf, store.Run.VarFile())
		if checked, err = c.check(ctx, store); err != nil {
			return Result{}, errors.Join(useErr, err)
		}
		result, err := c.publish(checked.State(), nil)
		return result, errors.Join(useErr, err)
	})
}

func (c *call) terraformFor(ctx context.Context, store *statestore.Store, lease *providers.Lease) (*tfexec.Terraform, error) {
	// Whatever is run may write the state with these versions.
	if err := c.guard.Pin(lease.Versions(), store.Module.PlaceToPin(), false); err != nil {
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
