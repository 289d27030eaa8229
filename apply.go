package tfsafe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/engine/watch"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

const (
	// readBackTime is how long after the grace period a canceled call may still read
	// back what it has done. Stopping that command can take one second more.
	readBackTime = 9 * time.Second
	// roomPerChange allows for an object's lines in the journal and its part of the state.
	roomPerChange = 8 << 10
)

// applyPlan has Terraform apply the saved plan, behind gateways that record it.
func (c *call) applyPlan(ctx context.Context, store *statestore.Store, checked guard.Checked, planned *savedPlan, lease *providers.Lease) (Result, error) {
	lease.BeginApply(planned.raw.Changes)
	watched, err := watch.Prepare(ctx, watch.Request{Store: store, Lease: lease, Workdir: planned.workdir, Changes: planned.raw.Changes, Creates: planned.creates()})
	if err != nil {
		return unpublished(checked.State(), planned.public()), err
	}
	defer watched.Close()
	return c.apply(ctx, store, checked, planned, watched, func() ([]Diagnostic, error) {
		warnings, err := c.runApply(ctx, store, planned, len(checked.State().Document.Raw))
		return warnings, lease.BlameScripts(err)
	})
}

// apply has run carry out the plan, between the checkpoint and the reading back of the state.
func (c *call) apply(
	ctx context.Context, store *statestore.Store, checked guard.Checked, planned *savedPlan, watched watch.Watch, run func() ([]Diagnostic, error),
) (result Result, err error) {
	defer c.report.phase(ctx, PhaseApply)(&err)
	afterwards, stop := outlast(ctx, c.config.Grace+readBackTime)
	defer stop()
	var warnings []Diagnostic
	outcome, err := c.guard.Apply(afterwards, checked, guard.Work{
		Intent: planned.forLedger(), OutputsDiffer: planned.knowsNewOutputs, Recording: watched.Header, PlannedState: watched.PlannedState,
		Checkpoint: func(receipt ledger.Receipt) error {
			if c.deployment.Checkpoint == nil {
				return nil
			}
			return c.deployment.Checkpoint(ctx, receipt.Encode())
		},
		Apply: func(recorder *recording.Recorder) (_ guard.Ending, err error) {
			watched.During(afterwards, recorder, func() { warnings, err = run() })
			planned.learnSecretsOfApply(ctx, warnings, err)
			return endingOf(err), err
		},
	})
	planned.learnSecretsMade()
	if outcome.State == nil && !planned.isRepair {
		c.withholdDebugLog(ctx)
	}
	c.report.Warn(ctx, warnings...)
	if engine.Means(err, wording.StalePlan) && fault.Of(err) == fault.Failed {
		err = fault.Failed.Errorf("%w: %w", guard.ErrStalePlan, err)
	}
	if !outcome.Succeeded {
		result = unpublished(*cmp.Or(outcome.State, new(checked.State())), planned.public())
		result.Resources, _ = c.resourcesOf(store.Seen[len(store.Seen)-1]) // the apply's error comes first
		return result, err
	}
	result, publishErr := c.publish(*outcome.State, planned.public())
	return result, errors.Join(err, publishErr)
}

func (c *call) runApply(ctx context.Context, store *statestore.Store, planned *savedPlan, stateSize int) ([]Diagnostic, error) {
	workdir, err := store.ForApply(ctx)
	if err != nil {
		return nil, errors.Join(supervise.ErrNotStarted, err)
	}
	return workdir.Apply(ctx, exec.ApplyOptions{
		Parallelism: c.deployment.Parallelism, Ephemeral: store.Module.ApplyNeedsVariables(), StateSize: int64(stateSize + len(planned.raw.Changes)*roomPerChange),
		OnProgress: func(progress exec.Progress) { c.report.progress(ctx, progress) },
	})
}

func endingOf(applyErr error) guard.Ending {
	switch lock, locked := errors.AsType[*exec.LockError](applyErr); {
	case applyErr == nil, locked && lock.Left:
		return guard.Succeeded
	case errors.Is(applyErr, supervise.ErrNotStarted):
		return guard.NotStarted
	default:
		return guard.Failed
	}
}

// outlast returns a context that ends that much later than ctx.
func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-later.Done():
		case <-time.After(by):
			cancel(supervise.ErrOutOfTime)
		}
	})
	return later, func() {
		stop()
		cancel(nil)
	}
}

func (p *savedPlan) forLedger() ledger.Intent {
	stateOnly := map[string]bool{}
	for _, create := range p.creates() {
		stateOnly[create.Address] = create.StateOnly()
	}
	return ledger.Intent{Plan: *p.raw, Shown: p.call.report.secrets.Address, StateOnly: stateOnly}
}

// knowsNewOutputs answers yes if it cannot tell.
func (p *savedPlan) knowsNewOutputs(ctx context.Context) bool {
	return p.describe(ctx) != nil || slices.ContainsFunc(p.raw.Outputs, func(output Change) bool {
		return slices.ContainsFunc(output.Attributes, func(a exec.Attribute) bool { return a.After != planfile.Unknown })
	})
}
