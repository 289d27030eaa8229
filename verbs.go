package tfsafe

import (
	"context"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfsafe/tfsafe/internal/engine"
)

// Deploy makes the infrastructure match the deployment: it plans, asks for
// approval, and applies exactly that plan. With nothing to change it applies
// nothing, unless the configuration has changed: Terraform may then have orderings to store.
// With [Deployment.MaxAge] it may not even plan.
//
// Store the Result's Receipt whatever the error is.
func (e *Engine) Deploy(ctx context.Context, d Deployment) (Result, error) {
	return newResult(e.inner.Deploy(ctx, d.request()))
}

// Observe plans, and returns the plan and the outputs as they are. It changes
// nothing, except to store a state that an earlier call could not. Beside
// [ErrOutcomeUnknown] it still returns the plan. With [Deployment.MaxAge] it
// gives the same answer sooner, where it can do without Terraform's plan.
func (e *Engine) Observe(ctx context.Context, d Deployment) (Result, error) {
	return newResult(e.inner.Observe(ctx, d.request()))
}

// Validate has Terraform check the module and its children, and returns the warnings. A fault
// in them is [ErrInvalid]. It needs no ID, backend, login or variables, and reads no state, so
// the providers are the lock file's, or else the newest that the constraints allow.
func (e *Engine) Validate(ctx context.Context, d Deployment) ([]Diagnostic, error) {
	return e.inner.Validate(ctx, d.request())
}

// Destroy is like Deploy, with a plan that empties the state. If the source can no
// longer be had, or Source and Files are left empty, it uses the copy that was last
// applied. The empty state and the deployment's files stay until [Engine.Purge].
func (e *Engine) Destroy(ctx context.Context, d Deployment) (Result, error) {
	return newResult(e.inner.Destroy(ctx, d.request()))
}

// Purge removes what [Engine.Destroy] leaves: the empty state, where the backend
// allows that, and the deployment's files under Dir and in its Stash. A notice tells of a record that
// stays. It can be repeated, and needs neither the source nor the Dir of earlier calls.
//
// It removes nothing unless the state passes the usual checks, is not locked, and is
// empty; one that is not empty is [ErrInvalid]. Pass the receipt that Destroy
// returned: to an earlier one, the purged state is a lost one.
func (e *Engine) Purge(ctx context.Context, d Deployment) error {
	return e.inner.Purge(ctx, d.request())
}

// Delete leaves nothing of a deployment: it calls [Engine.Destroy], has store keep the receipt, and
// then calls [Engine.Purge]. After any failure, call it again with the receipt that was last stored.
//
// store is called also if Destroy has failed, with a context that does not end. It may be nil only
// if you keep no receipts, and so set neither Receipt nor Checkpoint. The Result is that of Destroy.
func (e *Engine) Delete(ctx context.Context, d Deployment, store func(ctx context.Context, receipt string) error) (Result, error) {
	result := Result{Receipt: d.Receipt}
	err := engine.Deletion{
		Destroy: func() (_ string, err error) {
			result, err = e.Destroy(ctx, d)
			return result.Receipt, err
		},
		Store: store,
		Purge: func(receipt string) error {
			d.Receipt = receipt
			return e.Purge(ctx, d)
		},
	}.Run(ctx, d.request().Deployment)
	return result, err
}

// List returns the IDs of the deployments that have files in Dir, sorted.
func (e *Engine) List() []string {
	return e.inner.List()
}

// Unsettled is like [Engine.List], for the deployments with an apply in Dir that is under way, or
// whose outcome the backend may lack. Before Dir is given up, call [Engine.Show] for each: that stores
// a state which the backend had refused, and frees that apply's lock. An unknown outcome stays listed.
func (e *Engine) Unsettled() []string {
	return e.inner.Unsettled()
}

// Forget removes a deployment's files from Dir, and leaves its state and its objects. It reads
// only the ID and the Receipt. It refuses while those files hold the only state, or name
// creates that may have happened and that the Receipt does not. Files that runs have made in the
// module's private copy are moved aside, and named in a notice.
func (e *Engine) Forget(ctx context.Context, d Deployment) error {
	return e.inner.Forget(ctx, d.ID, d.Receipt)
}

// WithTerraform is for commands that tfsafe lacks, such as taint and graph. It
// calls use with terraform-exec set up for the deployment, and the file of its
// variables, while no other call for the ID can run.
//
// The state is checked first, except that an unknown outcome does not stand in the
// way. What use runs is not supervised, and its output is not redacted.
func (e *Engine) WithTerraform(ctx context.Context, d Deployment, use func(tf *tfexec.Terraform, varFile string) error) (Result, error) {
	return newResult(e.inner.WithTerraform(ctx, d.request(), use))
}
