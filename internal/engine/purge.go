package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// List returns the IDs of the deployments that have files in Dir, sorted.
func (e *Engine) List() []string { return slices.Sorted(slices.Values(rundir.IDs(e.runsDir()))) }

// Unsettled is like List, for those whose last apply is not settled.
func (e *Engine) Unsettled() []string {
	return slices.DeleteFunc(e.List(), func(id string) bool { return !rundir.Unsettled(e.runsDir(), id) })
}

// Purge removes an empty state, and all that the deployment has in Dir and in its stash.
func (e *Engine) Purge(ctx context.Context, request Request) error {
	return e.callForError(ctx, request, (*turn).purge)
}

func (t *turn) purge(ctx context.Context) error {
	binary, err := t.installBinary(ctx)
	if err != nil {
		return err
	}
	run := t.runner(ctx, binary)
	module, moduleErr := t.prepareModule(ctx, run, t.moduleRequest(worktree.OrEmpty, ""))
	switch {
	case moduleErr == nil:
		err = t.deleteState(ctx, t.stores(run, module))
	case ctx.Err() != nil || !t.Guard.TracksNothing():
		err = moduleErr
	default:
		t.Report.Notify(ctx, "leaving any record in the backend, since only the module says where it is: %v", moduleErr)
		err = statestore.RequireNoObjectsUnder(t.dir.LocalStates(), "")
	}
	if err != nil {
		return err
	}
	if err := t.Guard.Purge(ctx); err != nil {
		return err
	}
	return t.removeFiles()
}

func (t *turn) deleteState(ctx context.Context, stores *statestore.Stores) error {
	store, err := stores.Open(ctx, t.Backend, t.Workspace)
	if err != nil {
		return err
	}
	checked, err := t.check(ctx, store)
	if err := unknownOr(checked, err); err != nil {
		return err
	}
	if err := cmp.Or(statestore.RequireEmpty(checked.State()), statestore.RequireNoObjectsUnder(t.dir.LocalStates(), store.At.File)); err != nil {
		return err
	}
	err = store.Delete(ctx)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Report.Notify(ctx, "the empty state stays in the backend: %v", err)
		return nil
	}
	return err
}

// Forget removes a deployment's files from Dir, unless they hold something that exists nowhere else.
func (e *Engine) Forget(ctx context.Context, id, receipt string) error {
	return e.callForError(ctx, Request{Deployment: inputs.Deployment{ID: id, Receipt: receipt}}, (*turn).forget)
}

func (t *turn) forget(ctx context.Context) error {
	if err := statestore.RequireNoObjectsUnder(t.dir.LocalStates(), ""); err != nil {
		return err
	}
	if _, err := t.dir.Journal(); err != nil { // which rescues any state that the backend refused
		return err
	}
	if path := t.dir.Rescued(); path != "" {
		return fault.Invalid.Errorf("%s is the only current state: observe the deployment first, which stores it", path)
	}
	if !t.Guard.CallerKnowsAllRuns() {
		return fault.Invalid.Errorf("only these files know of an apply that is not settled: observe the deployment first, " +
			"and pass the receipt that this returns")
	}
	aside := filepath.Join(t.engine.runsDir(), ".forgotten", filepath.Base(t.dir.Path())+"-"+strings.ToLower(rand.Text()[:8]))
	moved, err := t.dir.Copy().MoveMadeFiles(aside)
	if len(moved) > 0 {
		t.Report.Notify(ctx, "keeping in %s the files that only the module's private copy had: %s", aside, ledger.SomeOf(moved))
	}
	if err != nil {
		return err
	}
	return t.removeFiles()
}

// removeFiles also ends the providers that a pool keeps in them.
func (t *turn) removeFiles() error {
	t.engine.config.Pool.Forget(t.dir.Path())
	return t.dir.Purge()
}
