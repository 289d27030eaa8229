package engine

import (
	"context"
	"errors"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
)

// Probe reports what the backend can do. With tryLocking it also tries whether its locks exclude.
func (e *Engine) Probe(ctx context.Context, request Request, tryLocking bool) (found backend.Capabilities, err error) {
	_, err = e.call(ctx, request, looking(repeatable(func(t *turn, ctx context.Context) (_ Outcome, err error) {
		found, err = t.probe(ctx, tryLocking)
		return Outcome{}, err
	})))
	if err != nil {
		return backend.Capabilities{}, err
	}
	return found, nil
}

func (t *turn) probe(ctx context.Context, tryLocking bool) (found backend.Capabilities, err error) {
	stores, err := t.prepare(ctx, worktree.SourceOnly, "")
	if err != nil {
		return found, err
	}
	// Reading is the proof of a connection: on http, listing makes no request.
	store, state, err := t.read(ctx, stores, t.Workspace)
	if errors.Is(err, fault.NoWorkspaces) && t.Workspace != "" { // which is an answer
		store, state, err = t.read(ctx, stores, "")
	}
	if err != nil {
		return found, err
	}
	if found, err = store.Probe(ctx); err != nil {
		return found, err
	}
	// A hosted backend would run the plan that holds the lock on its own machines.
	if !tryLocking || store.At.Hosted() {
		return found, nil
	}
	if err := store.Module.CheckVariables(ctx, nil); err != nil {
		return found, err
	}
	request := t.providerRequest(store.Run, store.Module)
	request.State = state.Document
	end := t.Report.Phase(ctx, report.PhaseProviders)
	lease, err := providers.Supply(ctx, request)
	end(&err)
	if err != nil {
		return found, err
	}
	defer lease.Close(ctx)
	found.Locking, err = store.ProbeLocking(ctx)
	return found, lease.BlameScripts(err)
}

// read returns the state of a workspace in the deployment's backend, unchecked.
func (t *turn) read(ctx context.Context, stores *statestore.Stores, workspace string) (*statestore.Store, guard.State, error) {
	store, err := stores.Open(ctx, t.Backend, workspace)
	if err != nil {
		return store, guard.State{}, err
	}
	if err := store.Init(ctx); err != nil {
		return store, guard.State{}, err
	}
	state, err := store.Read(ctx)
	return store, state, err
}
