package engine

import (
	"context"
	"strings"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
)

// Show checks the state and returns it, also beside an unknown outcome. Another deployment's it only reads.
func (e *Engine) Show(ctx context.Context, request Request) (Result, error) {
	return e.call(ctx, request, looking(once((*turn).show)))
}

func (t *turn) show(ctx context.Context) (Outcome, error) {
	t.Guard.OnlyLook()
	setup, err := t.SetUp(ctx, worktree.OrEmpty, "")
	if err != nil {
		return Outcome{}, err
	}
	anothers, err := t.Guard.ReadAnothers(ctx, setup.Store)
	if err != nil {
		return Outcome{}, err
	}
	if anothers != nil {
		outcome := showing(*anothers, nil)
		outcome.Owner = anothers.OwnerID()
		t.Report.Notify(ctx, "showing the state of another deployment%s", strings.TrimSuffix(", "+outcome.Owner, ", "))
		return outcome, nil
	}
	checked, err := t.check(ctx, setup.Store)
	if err != nil {
		return Outcome{}, err
	}
	return showing(checked.State(), nil), unknownOr(checked, nil)
}

// Unlock frees the state's lock if that has the given ID.
func (e *Engine) Unlock(ctx context.Context, request Request, lockID string) error {
	return e.callForError(ctx, request, func(t *turn, ctx context.Context) error { return t.unlock(ctx, strings.TrimSpace(lockID)) })
}

func (t *turn) unlock(ctx context.Context, lockID string) error {
	stores, err := t.prepare(ctx, worktree.OrEmpty, "")
	if err != nil {
		return err
	}
	store, err := stores.Open(ctx, t.Backend, t.Workspace)
	if err != nil {
		return err
	}
	return store.Unlock(ctx, lockID)
}

// Destination has the fields of the root package's, which documents them.
type Destination struct {
	Backend   backend.Config
	Workspace string
}

// Move waits for the deployment's turn, and runs [Call.Move].
func (e *Engine) Move(ctx context.Context, request Request, to Destination) (Result, error) {
	return e.call(ctx, request, once(func(t *turn, ctx context.Context) (Outcome, error) { return t.Move(ctx, to) }))
}

// Move takes the state to another backend or workspace. The guard knows the order of the writes.
func (c *Call) Move(ctx context.Context, to Destination) (Outcome, error) {
	source, destination, err := c.Machine.SetUpMove(ctx, to)
	if err != nil {
		return Outcome{}, err
	}
	moved, err := c.Guard.Move(ctx, source, destination)
	if err != nil {
		return Outcome{}, err
	}
	return showing(moved.State(), nil), nil
}
