package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// Deploy waits for the deployment's turn, and runs [Call.Deploy].
func (e *Engine) Deploy(ctx context.Context, request Request) (Result, error) {
	return e.call(ctx, request, repeatable((*turn).Deploy))
}

// Deploy sets the module up, checks the state, plans, and applies that plan once it is approved.
func (c *Call) Deploy(ctx context.Context) (Outcome, error) {
	setup, checked, err := c.open(ctx, worktree.SourceOnly)
	if err != nil {
		return Outcome{}, err
	}
	return c.onCurrentState(ctx, setup, checked, c.deploy)
}

func (c *Call) deploy(ctx context.Context, setup Setup, checked guard.Checked) (_ Outcome, err error) {
	if checked.Unknown() != nil {
		return c.importUnknown(ctx, setup, checked)
	}
	state := checked.State()
	if err := c.refuseFirstDeploy(ctx, setup, state); err != nil {
		return Outcome{}, err
	}

	// The basis is taken before the plan, so that an edit during the plan is not taken as checked.
	var basis plan.Basis
	if c.MayRepeatCheck() {
		if basis, err = setup.Planner.Basis(state, c.Guard.Receipt().Providers); err != nil {
			return Outcome{}, err
		}
		if last, found := setup.LastCheck.Find(basis, c.MaxAge, time.Now()); found {
			return c.repeatCheck(ctx, setup, state, last)
		}
	}

	if err := c.supply(ctx, setup.Planner, providers.ToDeploy, state); err != nil {
		return Outcome{}, err
	}
	defer setup.Planner.Release(ctx)
	saved, err := c.plan(ctx, setup, state, plan.Options{})
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := c.applyIfNeeded(ctx, setup, checked, saved)
	outcome = c.markSecretOutputs(ctx, setup.Store, outcome, err)
	if err == nil && c.MayRepeatCheck() && !saved.FindsWork() {
		if err := setup.LastCheck.Save(plan.Check{Began: saved.Began, Warnings: c.Report.Warnings()}, basis); err != nil {
			c.Report.Notify(ctx, "the next call plans in spite of MaxAge, since this check could not be noted: %v", err)
		}
	}
	return outcome, err
}

// refuseFirstDeploy comes before the plan, which would create the workspace.
func (c *Call) refuseFirstDeploy(ctx context.Context, setup Setup, state guard.State) error {
	if !state.Empty() {
		return nil
	}
	if err := setup.Store.RequireLock(); err != nil {
		return err
	}
	return c.Guard.RequireNoOwnState(ctx, state, setup.Store.ReplacedBlock())
}

func (c *Call) applyIfNeeded(ctx context.Context, setup Setup, checked guard.Checked, saved *plan.Saved) (Outcome, error) {
	if saved.NeedsApply && !c.changesAnything(saved) && !saved.Encrypted && setup.Store.RequireLock() != nil {
		c.Report.Notify(ctx, "leaving the state as it is, since nothing would change and the backend has no lock")
	} else if saved.NeedsApply {
		return c.approveAndApply(ctx, setup, checked, saved)
	}
	if saved.Upgrades { // The receipt keeps the versions, even if the state cannot.
		if err := c.approve(ctx, setup, saved); err != nil {
			return notApplied(saved), err
		}
	}
	if err := c.keep(ctx, setup, saved); err != nil {
		return notApplied(saved), err
	}
	return showing(checked.State(), saved), nil
}

// repeatCheck returns what the last check did.
func (c *Call) repeatCheck(ctx context.Context, setup Setup, state guard.State, last plan.Check) (Outcome, error) {
	c.Report.Warn(ctx, last.Warnings...)
	saved := setup.Planner.Assume(state, c.Guard.Receipt().Providers)
	saved.Began = last.Began
	saved.Check = plan.CheckRepeated
	return c.showWithoutPlan(ctx, setup, saved)
}

// importUnknown is a Deploy while objects may exist that the state lacks. It goes ahead only to import them.
func (c *Call) importUnknown(ctx context.Context, setup Setup, checked guard.Checked) (Outcome, error) {
	if !setup.Module.Imports() {
		return Outcome{}, checked.Unknown()
	}
	if err := c.supply(ctx, setup.Planner, providers.ToDeploy, checked.State()); err != nil {
		return Outcome{}, unknownOr(checked, err)
	}
	defer setup.Planner.Release(ctx)
	saved, err := c.planImports(ctx, setup, checked)
	if err != nil {
		return Outcome{}, unknownOr(checked, err)
	}
	outcome, err := c.approveAndApply(ctx, setup, checked, saved)
	return c.markSecretOutputs(ctx, setup.Store, outcome, err), err
}

// planImports returns a plan that imports all the objects in question, or some of them and does no more.
func (c *Call) planImports(ctx context.Context, setup Setup, checked guard.Checked) (*plan.Saved, error) {
	saved, err := c.plan(ctx, setup, checked.State(), plan.Options{})
	if err != nil {
		return nil, err
	}
	unknown := checked.Unknown().Addresses
	intent := setup.Planner.Intent(saved)
	var imported []string
	for _, change := range intent.Changes {
		if change.Imported && slices.Contains(unknown, intent.Shown(change.Address)) {
			imported = append(imported, change.Address)
		}
	}
	switch len(imported) {
	case len(unknown):
		return saved, nil
	case 0:
		return nil, errors.New("the plan imports none of them")
	}

	if _, err := inputs.Arguments(imported, "", c.Report.Secrets); err != nil {
		return nil, err
	}
	c.Report.Notify(ctx, "planning only the import of %s, since the outcome of other creates is still unknown", ledger.SomeOf(imported))
	if saved, err = c.plan(ctx, setup, checked.State(), plan.Options{Only: imported}); err != nil {
		return nil, err
	}
	if err := checked.Allows(setup.Planner.Intent(saved)); err != nil {
		return nil, errors.New("what is to be imported would be replaced, or depends on something that would be created: import the other objects too")
	}
	return saved, nil
}
