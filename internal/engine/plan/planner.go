package plan

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/upgrade"
)

// Planner has Terraform plan one working tree against one state.
type Planner struct {
	store *statestore.Store
	run   rundir.Runner
	// request lacks the use and the state, and lease is nil, except between Supply and Release.
	request providers.Request
	lease   *providers.Lease
}

// NewPlanner returns one that gets its providers as the request says.
func NewPlanner(store *statestore.Store, request providers.Request) *Planner {
	return &Planner{store: store, run: store.Run, request: request}
}

// Supply readies the providers that the module and the state need. Make and PrepareApply use them
// until Release. pinned are the versions to keep to.
func (p *Planner) Supply(ctx context.Context, use providers.Use, state guard.State, pinned map[string]string) (err error) {
	p.lease, err = providers.Supply(ctx, p.requestFor(use, state, pinned))
	return err
}

func (p *Planner) requestFor(use providers.Use, state guard.State, pinned map[string]string) providers.Request {
	request := p.request
	request.Use = use
	request.State = state.Document
	request.Pinned = pinned
	return request
}

// Release ends the providers, or leaves them to the pool.
func (p *Planner) Release(ctx context.Context) {
	p.lease.Close(ctx)
	p.lease = nil
}

// Versions maps each supplied provider's address to its version. It is nil while there are none.
func (p *Planner) Versions() map[string]string {
	if p.lease == nil {
		return nil
	}
	return p.lease.Versions()
}

// Options say which plan to make, beyond what the deployment does.
type Options struct {
	// OnlyLook is for a plan that will not be applied.
	Destroy, OnlyLook bool
	// NoRefresh takes the place of the deployment's.
	NoRefresh bool
	// AfterRecovery has the plan's MissingSensitive filled in.
	AfterRecovery bool
	// Only, if set, takes the place of the deployment's targets.
	Only []string
}

// Make has Terraform make a plan from the state, and save it.
func (p *Planner) Make(ctx context.Context, state guard.State, options Options) (_ *Saved, err error) {
	module := p.store.Module
	if err := cmp.Or(module.CheckVariables(ctx, state.Document), p.checkImports(options), module.RefuseSplitCommands(options.Destroy)); err != nil {
		return nil, err
	}
	module.NoteKeptName(ctx)
	changedSettings, err := p.noteSettings(ctx, state.Document, &options)
	if err != nil {
		return nil, err
	}

	s := p.Assume(state, p.lease.Versions())
	s.Destroy = options.Destroy
	s.Began = time.Now().UTC()
	s.Check = CheckFull
	p.noteVersions(s)
	if options.OnlyLook {
		s.workdir, err = p.store.ForObserving(ctx)
	} else {
		s.workdir, s.NewWorkspace, err = p.store.ForPlan(ctx)
	}
	if err != nil {
		return nil, err
	}
	if !options.Destroy {
		if err := module.RefuseListingOfGenerated(); err != nil {
			return nil, err
		}
	}
	flags := p.flags(state, options)
	if s.Raw, err = p.planUntilSound(ctx, s.workdir, flags); err != nil {
		p.learnSecretsOfFailedPlan(ctx, s, err)
		return nil, err
	}
	if !options.OnlyLook && len(s.Raw.Changes) > 0 {
		p.lease.ExpectApply()
	}
	p.learnSecretsForWarnings(ctx, s, s.Raw.Warnings)
	p.run.Report.Warn(ctx, s.Raw.Warnings...)

	s.Targeted = len(flags.Targets) > 0
	if !s.Targeted && !flags.RefreshOnly {
		if err := p.addUnreportedDrift(ctx, s); err != nil {
			return nil, err
		}
	}
	s.Raw.Outputs = slices.DeleteFunc(s.Raw.Outputs, func(c exec.Change) bool { return upgrade.IsOwnOutput(c.Address) })
	s.NotFound = s.notFound(changedSettings, p.targets(options))
	if err := p.refuseCreatesElsewhere(s, changedSettings, p.targets(options)); err != nil {
		return nil, err
	}
	if options.AfterRecovery {
		s.MissingSensitive = p.missingSensitive(s)
	}
	s.DeletesEverything = !s.Destroy && deletesEverything(s.Raw, state.Objects, module.Tree)
	s.Encrypted = module.Encrypts()
	s.NeedsApply = s.Destroy || s.FindsWork() || !options.OnlyLook && p.storesOtherwise(s)
	if err := p.learnSecretsForLog(ctx, s); err != nil {
		return nil, err
	}
	if err := p.checkScope(ctx, s, options); err != nil {
		return nil, err
	}
	if options.OnlyLook || p.run.Dir.InPlace() {
		return s, nil
	}
	if err := p.refuseLeavingCallersFile(s); err != nil || options.Destroy {
		return s, err
	}
	return s, p.refuseHarmOfCopy(ctx, s)
}

// Assume returns a plan without changes, for a call in which Terraform makes none.
func (p *Planner) Assume(state guard.State, versions map[string]string) *Saved {
	return &Saved{From: state, secrets: p.run.Secrets, providers: versions, Versions: state.Document.Mark.Versions()}
}

// planUntilSound tries again for as long as the lease finds something to put right.
func (p *Planner) planUntilSound(ctx context.Context, workdir *exec.Workdir, flags exec.PlanOptions) (exec.Plan, error) {
	for {
		planned, planErr := workdir.Plan(ctx, flags)
		p.store.FreeLockOfKilled(ctx, planErr)
		again, err := p.lease.Recover(ctx, planned, planErr)
		switch {
		case err != nil:
			return exec.Plan{}, err
		case again:
		case planErr == nil:
			return *planned, nil
		default:
			return exec.Plan{}, p.lease.BlameScripts(planErr)
		}
	}
}

// storesOtherwise reports whether applying a plan without changes may still change the state.
// Only OpenTofu knows whether a state is encrypted as it now should be, and it writes nothing if so.
func (p *Planner) storesOtherwise(s *Saved) bool {
	// Terraform refuses to apply a refresh that would only drop outputs, as that of such a state would.
	if p.run.Inputs.Given.RefreshOnly && s.From.Document.Unconverted {
		return false
	}
	if p.store.Module.Outdates(s.From.Document.Mark) || s.Encrypted {
		return true
	}
	saved, err := planfile.ReadSaved(p.run.Dir.Path(secretfile.Plan))
	if err != nil {
		return true
	}
	refreshed, err := statefile.Parse(saved.State)
	if err != nil {
		return true
	}
	return !refreshed.SameRecords(s.From.Document)
}
