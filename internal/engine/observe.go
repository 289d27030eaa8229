package engine

import (
	"context"

	"github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
)

// Observe waits for the deployment's turn, and runs [Call.Observe].
func (e *Engine) Observe(ctx context.Context, request Request) (Result, error) {
	return e.call(ctx, request, looking(repeatable((*turn).Observe)))
}

// Observe sets the module up, checks the state and plans. It plans in spite of an unknown
// outcome, to show what is pending.
func (c *Call) Observe(ctx context.Context) (Outcome, error) {
	c.Guard.OnlyLook()
	setup, checked, err := c.open(ctx, worktree.SourceOnly)
	if err != nil {
		return Outcome{}, err
	}
	return c.onCurrentState(ctx, setup, checked, c.observe)
}

func (c *Call) observe(ctx context.Context, setup Setup, checked guard.Checked) (Outcome, error) {

	if err := c.supply(ctx, setup.Planner, providers.ToPlan, checked.State()); err != nil {
		return Outcome{}, unknownOr(checked, err)
	}
	defer setup.Planner.Release(ctx)
	saved, err := c.plan(ctx, setup, checked.State(), plan.Options{OnlyLook: true})
	if err != nil {
		return Outcome{}, unknownOr(checked, err)
	}
	return showing(checked.State(), saved), unknownOr(checked, nil)
}
