package tfsafe

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-exec/tfexec"
)

// WithTerraform is the escape hatch, for commands such as import and state mv. It
// calls use with terraform-exec set up for the deployment, and the file of its
// variables, while no other call for the ID can run.
//
// The state is checked first, except that an unknown outcome does not stand in the
// way: importing the objects is how to resolve one. What use runs is not supervised.
func (e *Engine) WithTerraform(ctx context.Context, d Deployment, use func(tf *tfexec.Terraform, varFile string) error) (Result, error) {
	return e.do(ctx, d, maintaining, func(r *run, ctx context.Context) error {
		if err := r.steps(ctx, r.open, r.checkState); err != nil && !errors.Is(err, ErrOutcomeUnknown) {
			return err
		}
		if err := errors.Join(r.steps(ctx, r.createWorkspace, r.supplyProviders), createPrivately(r.location.File)); err != nil {
			return err
		}
		tf, err := r.workdir.Terraform()
		if err != nil {
			return err
		}
		return errors.Join(use(tf, r.path(varFile)), r.steps(ctx, r.checkState, r.publish))
	})
}
