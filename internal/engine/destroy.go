package engine

import (
	"context"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
)

// Destroy waits for the deployment's turn, and runs [Call.Destroy].
func (e *Engine) Destroy(ctx context.Context, request Request) (Result, error) {
	return e.call(ctx, request, repeatable((*turn).Destroy))
}

// Destroy is like Deploy, with a plan that empties the state.
func (c *Call) Destroy(ctx context.Context) (Outcome, error) {
	if c.RefreshOnly {
		return Outcome{}, inputs.ErrRefreshOnly
	}
	setup, checked, err := c.open(ctx, worktree.OrEmpty)
	if err != nil {
		return Outcome{}, err
	}
	return c.onCurrentState(ctx, setup, checked, c.destroy)
}

func (c *Call) destroy(ctx context.Context, setup Setup, checked guard.Checked) (Outcome, error) {
	if checked.Unknown() != nil {
		return Outcome{}, checked.Unknown()
	}
	state := checked.State()

	// A state that is already empty needs neither Terraform nor the module.
	if state.Empty() {
		saved := setup.Planner.Assume(state, nil)
		saved.Destroy = true
		if err := setup.Planner.Describe(ctx, saved); err != nil {
			return Outcome{}, err
		}
		return showing(state, saved), nil
	}
	if err := setup.Module.Missing(); err != nil {
		return Outcome{}, err
	}

	if err := c.supply(ctx, setup.Planner, providers.ToDestroy, state); err != nil {
		return Outcome{}, err
	}
	defer setup.Planner.Release(ctx)
	saved, err := c.plan(ctx, setup, state, plan.Options{Destroy: true})
	if err != nil {
		return Outcome{}, err
	}
	return c.approveAndApply(ctx, setup, checked, saved)
}
