package tfsafe

import (
	"context"
	"errors"
)

// Deploy makes the infrastructure match the deployment: it plans, asks for
// approval, and applies exactly that plan. With nothing to change it applies
// nothing.
//
// Store the Result's Receipt whatever the error is.
func (e *Engine) Deploy(ctx context.Context, d Deployment) (Result, error) {
	return e.do(ctx, d, deploying, (*run).converge)
}

// Observe plans, and returns the plan and the outputs as they are. It changes
// nothing, except to store a state that an earlier call could not.
func (e *Engine) Observe(ctx context.Context, d Deployment) (Result, error) {
	return e.do(ctx, d, observing, func(r *run, ctx context.Context) error {
		return r.steps(ctx, r.open, r.checkState, r.supplyProviders, r.plan, r.publish)
	})
}

// Destroy is like Deploy, with a plan that empties the state. If the source can no
// longer be had, or Source and Files are left empty, it uses the copy that was last
// applied. The empty state and the deployment's files stay until [Engine.Purge].
func (e *Engine) Destroy(ctx context.Context, d Deployment) (Result, error) {
	return e.do(ctx, d, destroying, (*run).converge)
}

// open leaves the private copy ready for commands.
func (r *run) open(ctx context.Context) error {
	prepare := r.prepareModule
	if r.goal == destroying { // a state that is already empty needs no module
		prepare = r.prepareModuleOrStandIn
	}
	return r.steps(ctx, r.ensureBinary, prepare, r.locateState, r.initialize)
}

func (r *run) converge(ctx context.Context) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	err := r.attempt(ctx)
	if errors.Is(err, errStalePlan) {
		r.notify(ctx, "the state changed after it was checked: starting again")
		err = r.attempt(ctx)
	}
	return err
}

func (r *run) attempt(ctx context.Context) error {
	if err := r.checkState(ctx); err != nil {
		return err
	}
	if r.goal == destroying && r.state.Empty() {
		r.result.Plan = &Plan{Destroy: true}
		r.result.Plan.Digest = planDigest(r.deployment.ID, r.result.Plan)
		return r.publish(ctx)
	}
	if r.sourceErr != nil {
		return r.sourceErr
	}
	if err := r.steps(ctx, r.supplyProviders, r.plan); err != nil {
		return err
	}
	if !r.needsApply {
		return r.steps(ctx, r.keepModule, r.publish)
	}
	return r.steps(ctx, r.confirmState, r.approve, r.keepModule, r.apply, r.publish)
}

func (r *run) steps(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
