package tfsafe

import (
	"cmp"
	"context"
	"errors"

	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
)

// Purge removes what [Engine.Destroy] leaves: the empty state, where the backend
// allows that, and the deployment's files under Dir and in its Stash. A notice tells of a record that
// stays. It can be repeated, and needs neither the source nor the Dir of earlier calls.
//
// It removes nothing unless the state passes the usual checks, is not locked, and is
// empty; one that is not empty is [ErrInvalid]. Pass the receipt that Destroy
// returned: to an earlier one, the purged state is a lost one.
func (e *Engine) Purge(ctx context.Context, d Deployment) error {
	_, err := e.do(ctx, d, engine.Maintaining, func(c *call, ctx context.Context) (Result, error) { return Result{}, c.purge(ctx) })
	return err
}

func (c *call) purge(ctx context.Context) error {
	binary, err := c.ensureBinary(ctx)
	if err != nil {
		return err
	}
	run := c.runner(ctx, binary)
	switch prepared, moduleErr := c.prepareModule(ctx, run, opening{orEmptyModule: true}); {
	case moduleErr == nil:
		err = c.deleteState(ctx, c.stores(run, prepared))
	case ctx.Err() != nil || !c.guard.TracksNothing():
		err = moduleErr
	default:
		c.report.Notify(ctx, "leaving any record in the backend, since only the module says where it is: %v", moduleErr)
		err = statestore.RequireNoObjectsUnder(c.dir.LocalStates(), "")
	}
	if err == nil {
		err = c.guard.Purge(ctx)
	}
	if err != nil {
		return err
	}
	return c.removeFiles()
}

// removeFiles also ends the providers that a pool keeps in them.
func (c *call) removeFiles() error {
	c.config.Pool.inner().Forget(c.dir.Path())
	return c.dir.Purge()
}

func (c *call) deleteState(ctx context.Context, stores *statestore.Stores) error {
	store, err := stores.Open(ctx, c.deployment.Backend, c.deployment.Workspace)
	if err != nil {
		return err
	}
	checked, err := c.check(ctx, store)
	if err != nil {
		return err
	}
	if err := cmp.Or(statestore.RequireEmpty(checked.State()), statestore.RequireNoObjectsUnder(c.dir.LocalStates(), store.At.File)); err != nil {
		return err
	}
	if err = store.Delete(ctx); errors.Is(err, errors.ErrUnsupported) {
		c.report.Notify(ctx, "the empty state stays in the backend: %v", err)
		return nil
	}
	return err
}
