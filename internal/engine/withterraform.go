package engine

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
)

// WithTerraform hands out terraform-exec between two checks of the state.
func (e *Engine) WithTerraform(ctx context.Context, request Request, use func(tf *tfexec.Terraform, varFile string) error) (Result, error) {
	return e.call(ctx, request, once(func(t *turn, ctx context.Context) (Outcome, error) { return t.withTerraform(ctx, use) }))
}

func (t *turn) withTerraform(ctx context.Context, use func(tf *tfexec.Terraform, varFile string) error) (Outcome, error) {
	setup, checked, err := t.open(ctx, worktree.OrLastApplied)
	if err != nil {
		return Outcome{}, err
	}
	if err := t.supply(ctx, setup.Planner, providers.ByHand, checked.State()); err != nil {
		return Outcome{}, err
	}
	defer setup.Planner.Release(ctx)
	// Whatever is run may write the state with these versions.
	if err := t.Guard.Pin(setup.Planner.Versions(), setup.Module.PlaceToPin(), false); err != nil {
		return Outcome{}, err
	}
	store := setup.Store.(*statestore.Store) // a turn sets up no other kind
	// Nothing checks what is run, so the mark keeps the settings under which the objects were last found.
	if err := store.Module.UseSettings(checked.State().Document.Mark.Settings); err != nil {
		return Outcome{}, err
	}
	tf, err := store.Terraform(ctx)
	if err != nil {
		return Outcome{}, err
	}

	useErr := use(tf, store.Run.VarFile())
	checked, err = t.check(ctx, store)
	if err := unknownOr(checked, err); err != nil {
		return Outcome{}, errors.Join(useErr, err)
	}
	return showing(checked.State(), nil), useErr
}
