package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

// readBackTime is how long after the grace period a canceled call may still read back what it
// has done. Stopping that command can take one second more.
const readBackTime = 9 * time.Second

// ErrPlanGone is for a request to describe a plan whose file no longer exists.
var ErrPlanGone = fault.Invalid.Errorf("the saved plan is gone: call Describe from an Approver, or set Deployment.Diff")

// attempt plans from a checked state, and applies that plan.
type attempt func(context.Context, Setup, guard.Checked) (Outcome, error)

// onCurrentState makes the attempt. If another run changed the state meanwhile, nothing was
// applied, so it checks the state again and makes a second one.
func (c *Call) onCurrentState(ctx context.Context, setup Setup, checked guard.Checked, try attempt) (Outcome, error) {
	outcome, err := try(ctx, setup, checked)
	if errors.Is(err, guard.ErrStalePlan) {
		c.Report.Notify(ctx, "the state changed after it was checked: starting again")
		if checked, err = c.check(ctx, setup.Store); err != nil {
			return Outcome{}, err
		}
		outcome, err = try(ctx, setup, checked)
	}
	outcome.Revision = setup.Module.Revision()
	return outcome, err
}

// approveAndApply takes a plan that has something to do to its end.
func (c *Call) approveAndApply(ctx context.Context, setup Setup, checked guard.Checked, saved *plan.Saved) (Outcome, error) {
	if err := checked.Confirm(ctx); err != nil {
		return Outcome{}, err
	}
	if err := c.approve(ctx, setup, saved); err != nil {
		return notApplied(saved), err
	}
	if err := c.keep(ctx, setup, saved); err != nil {
		return notApplied(saved), err
	}
	return c.apply(ctx, setup, checked, saved, setup.Planner.PrepareApply)
}

// changesAnything reports whether the plan has something that a person would see.
func (c *Call) changesAnything(saved *plan.Saved) bool {
	storesDrift := c.RefreshOnly && len(saved.Raw.Drift) > 0
	return len(saved.Raw.Changes)+len(saved.Raw.Outputs) > 0 || storesDrift || saved.Upgrades
}

// refuseUnseen is for a plan that deletes everything, and that no approver will see.
func refuseUnseen(ctx context.Context, setup Setup, saved *plan.Saved) error {
	if err := setup.Planner.Describe(ctx, saved); err != nil {
		return err
	}
	return fault.Refused.Errorf("the plan was refused: it would delete every object, since the module has none of their blocks: check Source and ModuleName. "+
		"If they were renamed, add moved blocks. If they are to go, call Destroy, or set Approve, as to AcceptDigest with the digest %s", saved.Digest)
}

// approve asks the caller, unless the plan has nothing that a person would see. Nobody is asked about a plan that cannot be applied.
func (c *Call) approve(ctx context.Context, setup Setup, saved *plan.Saved) (err error) {
	if err := setup.Store.RequireLock(); err != nil {
		return err
	}
	if c.Approve == nil && saved.DeletesEverything {
		return refuseUnseen(ctx, setup, saved)
	}
	if c.Approve == nil || !c.changesAnything(saved) {
		return nil
	}
	defer c.Report.Phase(ctx, report.PhaseApprove)(&err)

	var describeErr error
	asking := true
	describe := func(ctx context.Context) error {
		if !asking && saved.Digest == "" {
			return ErrPlanGone
		}
		describeErr = setup.Planner.Describe(ctx, saved)
		return c.Report.Error(ctx, describeErr)
	}
	refusal := c.Approve(ctx, saved, describe)
	asking = false
	if refusal == nil {
		return nil
	}
	if saved.NewWorkspace {
		if err := setup.Store.Delete(ctx); err != nil {
			c.Report.Notify(ctx, "the empty workspace that was made for this plan stays: %v", err)
		}
	}
	// A plan that tfsafe could not describe has not been refused.
	return cmp.Or(describeErr, fault.Refused.Errorf("the plan was refused: %w", refusal))
}

// preparation returns the work that carries out a plan, as [plan.Planner.PrepareApply] does.
type preparation func(ctx, afterwards context.Context, saved *plan.Saved) (work guard.Work, finish func(guard.Outcome), err error)

// apply has the guard do the work between the caller's checkpoint and the reading back of the state.
func (c *Call) apply(ctx context.Context, setup Setup, checked guard.Checked, saved *plan.Saved, prepare preparation) (_ Outcome, err error) {
	defer c.Report.Phase(ctx, report.PhaseApply)(&err)
	afterwards, stop := outlast(ctx, c.Grace+readBackTime)
	defer stop()

	work, finish, err := prepare(ctx, afterwards, saved)
	if err != nil {
		return notApplied(saved), err
	}
	var applied guard.Outcome
	defer func() { finish(applied) }()
	work.Checkpoint = func(receipt ledger.Receipt) error { return c.StoreReceipt(ctx, receipt) }
	applied, err = c.Guard.Apply(afterwards, checked, work)
	if plan.RefusedAsStale(err) {
		err = fault.Failed.Errorf("%w: %w", guard.ErrStalePlan, err)
	}
	if applied.Succeeded {
		return showing(*applied.State, saved), err
	}
	known := cmp.Or(applied.State, &saved.From)
	return Outcome{Exists: !known.Empty(), Plan: saved, State: setup.Store.Latest(), PartlyApplied: true}, err
}

// outlast returns a context that ends that much later than ctx. After a hurry it lasts no longer
// than it would with the default grace period.
func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		defer cancel(supervise.ErrOutOfTime)
		outOfTime := time.After(by)
		select {
		case <-later.Done():
		case <-outOfTime:
		case <-supervise.Hurried(ctx):
			select {
			case <-later.Done():
			case <-outOfTime:
			case <-time.After(supervise.DefaultGrace + readBackTime):
			}
		}
	})
	return later, func() {
		stop()
		cancel(nil)
	}
}
