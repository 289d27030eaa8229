package tfsafe

import (
	"context"
	"errors"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
)

// Probe reports what the deployment's backend can do. It takes no lock and changes
// no state, though some backends create an empty record when they are first read.
// A backend that cannot be reached, or refuses the login, is an error.
//
// Locking is only inferred from the settings: see [Engine.ProbeLocking].
func (e *Engine) Probe(ctx context.Context, d Deployment) (found backend.Capabilities, err error) {
	return e.probe(ctx, d, false)
}

// ProbeLocking is like Probe, and also tries whether locks exclude: it holds the
// state's lock for a moment, and asks for it a second time. A run that starts in
// that moment finds the state locked. It needs the variables and providers that a
// plan needs, but touches no resource and writes no state.
func (e *Engine) ProbeLocking(ctx context.Context, d Deployment) (found backend.Capabilities, err error) {
	return e.probe(ctx, d, true)
}

func (e *Engine) probe(ctx context.Context, d Deployment, tryLocking bool) (found backend.Capabilities, err error) {
	_, err = e.do(ctx, d, engine.Observing, func(c *call, ctx context.Context) (_ Result, err error) {
		found, err = c.probe(ctx, tryLocking)
		return Result{}, err
	})
	if err != nil {
		return backend.Capabilities{}, err
	}
	return found, nil
}

func (c *call) probe(ctx context.Context, tryLocking bool) (found backend.Capabilities, err error) {
	stores, err := c.prepare(ctx, opening{})
	if err != nil {
		return found, err
	}
	// Reading is the proof of a connection: on http, listing makes no request.
	store, state, err := c.read(ctx, stores, c.deployment.Workspace)
	if errors.Is(err, ErrNoWorkspaces) && c.deployment.Workspace != "" { // which is an answer
		store, state, err = c.read(ctx, stores, "")
	}
	if err != nil {
		return found, err
	}
	// A hosted backend would run the plan that holds the lock on its own machines.
	if found, err = store.Probe(ctx); err != nil || !tryLocking || store.At.Hosted() {
		return found, err
	}
	if err := store.Module.CheckVariables(ctx); err != nil {
		return found, err
	}
	lease, err := c.supply(ctx, store, state)
	if err != nil {
		return found, err
	}
	defer lease.Close(ctx)
	found.Locking, err = store.ProbeLocking(ctx)
	return found, lease.BlameScripts(err)
}

// read returns the state of a workspace in the deployment's backend, unchecked.
func (c *call) read(ctx context.Context, stores *statestore.Stores, workspace string) (*statestore.Store, guard.State, error) {
	store, err := stores.Open(ctx, c.deployment.Backend, workspace)
	if err == nil {
		err = store.Init(ctx)
	}
	if err != nil {
		return store, guard.State{}, err
	}
	state, err := store.Read(ctx)
	return store, state, err
}
