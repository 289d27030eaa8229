package tfsafe

import (
	"context"
	"errors"

	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/lastcheck"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
)

// Deploy makes the infrastructure match the deployment: it plans, asks for
// approval, and applies exactly that plan. With nothing to change it applies
// nothing, unless the configuration has changed: Terraform may then have orderings to store.
// With [Deployment.MaxAge] it may not even plan.
//
// Store the Result's Receipt whatever the error is.
func (e *Engine) Deploy(ctx context.Context, d Deployment) (Result, error) {
	return e.do(ctx, d, engine.Deploying, (*call).converge)
}

// Observe plans, and returns the plan and the outputs as they are. It changes
// nothing, except to store a state that an earlier call could not. Beside
// [ErrOutcomeUnknown] it still returns the plan.
func (e *Engine) Observe(ctx context.Context, d Deployment) (Result, error) {
	return e.do(ctx, d, engine.Observing, (*call).converge)
}

// Destroy is like Deploy, with a plan that empties the state. If the source can no
// longer be had, or Source and Files are left empty, it uses the copy that was last
// applied. The empty state and the deployment's files stay until [Engine.Purge].
func (e *Engine) Destroy(ctx context.Context, d Deployment) (Result, error) {
	return e.do(ctx, d, engine.Destroying, (*call).converge)
}

func (c *call) converge(ctx context.Context) (result Result, err error) {
	// A state that is already empty needs no module to be destroyed.
	store, checked, err := c.openChecked(ctx, opening{orEmptyModule: c.purpose == engine.Destroying})
	if err != nil && !c.plansInSpiteOf(checked, store) {
		return Result{}, err
	}
	defer func() { result.Revision = store.Module.Revision }()
	if result, err = c.attemptIfDue(ctx, store, checked); !errors.Is(err, guard.ErrStalePlan) {
		return result, err
	}
	c.report.Notify(ctx, "the state changed after it was checked: starting again")
	if checked, err = c.check(ctx, store); err != nil && !c.plansInSpiteOf(checked, store) {
		return Result{}, err
	}
	return c.attemptIfDue(ctx, store, checked)
}

// plansInSpiteOf an unknown outcome to show what is pending, or to import what is missing.
func (c *call) plansInSpiteOf(checked guard.Checked, store *statestore.Store) bool {
	return checked.Unknown() != nil && (c.purpose == engine.Observing || c.purpose == engine.Deploying && store.Module.Imports())
}

func (c *call) attempt(ctx context.Context, store *statestore.Store, checked guard.Checked, basis *lastcheck.Basis) (result Result, err error) {
	switch {
	case c.purpose == engine.Destroying && checked.State().Empty():
		return c.destroyNothing(ctx, store, checked.State())
	case store.Module.Missing != nil:
		return Result{}, store.Module.Missing
	}
	lease, err := c.supply(ctx, store, checked.State())
	if err != nil {
		return Result{}, unlessUnknown(checked, err)
	}
	defer lease.Close(ctx)

	planned, err := c.planWithinLimits(ctx, store, checked, lease)
	if err != nil {
		return Result{}, unlessUnknown(checked, err)
	}
	defer planned.close()
	defer func() { result.CheckedAt = planned.began }()
	if c.purpose == engine.Observing {
		result, err := c.publish(checked.State(), planned.public())
		return result, unlessUnknown(checked, err)
	}
	if planned.needsApply {
		if err := checked.Confirm(ctx); err != nil {
			return Result{}, err
		}
		if err := lease.Await(func() error { return c.approve(ctx, store, planned) }); err != nil {
			return unpublished(checked.State(), planned.public()), err
		}
	}
	if err := errors.Join(store.Module.Keep(ctx), c.guard.Pin(lease.Versions(), store.Module.PlaceToPin(), !planned.targeted)); err != nil {
		return unpublished(checked.State(), planned.public()), err
	}
	if !planned.needsApply {
		c.noteCheck(ctx, planned, basis)
		return c.publish(checked.State(), planned.public())
	}
	return c.applyPlan(ctx, store, checked, planned, lease)
}

// unlessUnknown puts an unknown outcome before any other error, and before success.
func unlessUnknown(checked guard.Checked, err error) error {
	if checked.Unknown() == nil {
		return err
	}
	incident := *checked.Unknown()
	incident.Cause = err
	return &incident
}
