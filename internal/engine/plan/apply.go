package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// roomPerChange allows for an object's lines in the journal and its part of the state.
const roomPerChange = 8 << 10

// Intent returns the plan as the ledger reads it.
func (p *Planner) Intent(s *Saved) ledger.Intent {
	stateOnly := map[string]bool{}
	for _, create := range p.createsOf(s) {
		stateOnly[create.Address] = create.StateOnly()
	}
	return ledger.Intent{Plan: s.Raw, Shown: s.secrets.Address, StateOnly: stateOnly, Untargeted: p.untargeted(s)}
}

func (p *Planner) createsOf(s *Saved) []providers.Create {
	if s.creates == nil {
		s.creates = providers.CreatesIn(s.Raw.Changes, p.store.Module)
	}
	return s.creates
}

// PrepareApply returns the work of having Terraform apply the plan behind gateways that record it,
// and what to call once the guard is done with that. ctx stops Terraform. The gateways are
// answered until afterwards ends, which must be later.
func (p *Planner) PrepareApply(ctx, afterwards context.Context, s *Saved) (work guard.Work, finish func(guard.Outcome), err error) {
	watch, err := p.lease.BeginApply(ctx, providers.Apply{Store: p.store, From: s.From.Document, Workdir: s.workdir, Changes: s.Raw.Changes, Creates: p.createsOf(s)})
	if err != nil {
		return guard.Work{}, nil, err
	}
	var warnings []exec.Diagnostic
	work = guard.Work{
		Intent:        p.Intent(s),
		Recording:     watch.Header,
		PlannedState:  watch.PlannedState,
		OutputsDiffer: func(ctx context.Context) bool { return p.knowsNewOutputs(ctx, s) },
		Apply: func(recorder *recording.Recorder) (_ guard.Ending, err error) {
			watch.During(afterwards, recorder, func() { warnings, err = p.apply(ctx, s) })
			p.learnSecretsOfApply(ctx, s, warnings, err)
			return EndingOf(err), err
		},
	}
	finish = func(outcome guard.Outcome) {
		watch.Close()
		p.learnSecretsMade(s)
		if outcome.State == nil {
			p.run.Report.WithholdDebugLog(ctx)
		}
		p.run.Report.Warn(ctx, warnings...)
	}
	return work, finish, nil
}

func (p *Planner) apply(ctx context.Context, s *Saved) ([]exec.Diagnostic, error) {
	warnings, err := p.store.Apply(ctx, exec.ApplyOptions{
		Parallelism: p.run.Inputs.Given.Parallelism,
		Ephemeral:   p.store.Module.ApplyNeedsVariables(),
		StateSize:   int64(len(s.From.Document.Raw) + len(s.Raw.Changes)*roomPerChange),
		OnProgress: func(progress exec.Progress) {
			if !statefile.IsOwn(progress.Address) {
				p.run.Report.Progress(ctx, progress)
			}
		},
	})
	return warnings, p.lease.BlameScripts(err)
}

// EndingOf tells from its error how a command that changes the state has ended.
func EndingOf(err error) guard.Ending {
	lock, isLock := errors.AsType[*exec.LockError](err)
	switch {
	case err == nil, isLock && lock.Left:
		return guard.Succeeded
	case errors.Is(err, supervise.ErrNotStarted):
		return guard.NotStarted
	default:
		return guard.Failed
	}
}

// RefusedAsStale reports whether Terraform has refused to apply a plan because the state has changed since.
func RefusedAsStale(err error) bool {
	return rundir.Means(err, wording.StalePlan) && fault.Of(err) == fault.Failed
}

// knowsNewOutputs answers yes if it cannot tell.
func (p *Planner) knowsNewOutputs(ctx context.Context, s *Saved) bool {
	if err := p.Describe(ctx, s); err != nil {
		return true
	}
	return slices.ContainsFunc(s.Raw.Outputs, func(output exec.Change) bool {
		return slices.ContainsFunc(output.Attributes, func(a exec.Attribute) bool { return a.After != planfile.Unknown })
	})
}
