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

// Observe sets the module up, checks the state and plans, unless a quick check shows that a plan
// would find nothing. It plans in spite of an unknown outcome, to show what is pending.
func (c *Call) Observe(ctx context.Context) (Outcome, error) {
	c.Guard.OnlyLook()
	setup, checked, err := c.open(ctx, worktree.SourceOnly)
	if err != nil {
		return Outcome{}, err
	}
	return c.onCurrentState(ctx, setup, checked, c.observe)
}

func (c *Call) observe(ctx context.Context, setup Setup, checked guard.Checked) (Outcome, error) {
	state := checked.State()
	receipt := c.Guard.Receipt()
	mayBeQuick := c.MayRepeatCheck() && checked.Unknown() == nil && !receipt.State.NeedsRefresh
	if mayBeQuick {
		saved, err := setup.QuickCheck.Try(ctx, state, receipt.Providers)
		if err != nil {
			return Outcome{}, err
		}
		if saved != nil {
			return c.showWithoutPlan(ctx, setup, saved)
		}
	}

	if err := c.supply(ctx, setup.Planner, providers.ToPlan, state); err != nil {
		return Outcome{}, unknownOr(checked, err)
	}
	defer setup.Planner.Release(ctx)
	saved, err := c.plan(ctx, setup, state, plan.Options{OnlyLook: true})
	if err != nil {
		return Outcome{}, unknownOr(checked, err)
	}
	if mayBeQuick {
		setup.QuickCheck.Keep(ctx, saved, receipt.Providers)
	}
	return showing(state, saved), unknownOr(checked, nil)
}
