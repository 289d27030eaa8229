package engine

import (
	"context"
	"errors"
	"time"

	"github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Call is one call of a verb for one deployment. Its methods decide the order of the steps, and
// reach the outside only through Guard and Machine, so that the simulation can run them unchanged.
type Call struct {
	Request
	Guard   *guard.Guard
	Report  *report.Reporter
	Machine Machine
	// StoreReceipt is the checkpoint: it has the caller store the receipt before an apply.
	StoreReceipt func(context.Context, ledger.Receipt) error
	// Grace is how long Terraform gets to stop once the context has ended.
	Grace time.Duration
}

// Machine sets up Terraform for a call. The real one is in setup.go.
type Machine interface {
	// SetUp readies the binary and the working tree, and runs init. An empty place leaves
	// the choice to the machine.
	SetUp(ctx context.Context, fallback worktree.Fallback, place workcopy.Place) (Setup, error)
	// SetUpMove returns the deployment's state and another, with one working tree for both.
	SetUpMove(ctx context.Context, to Destination) (source, destination guard.Store, err error)
}

// Setup is a module that is ready to run against its state. Each part's methods are documented
// on the real type that its comment names.
type Setup struct {
	Module     Module
	Store      Store
	Planner    Planner
	LastCheck  LastCheck
	QuickCheck QuickCheck
}

// Module is the working tree, a [worktree.Module].
type Module interface {
	Misplaced(state *statefile.State, pinned string) (workcopy.Place, error)
	PlaceToPin() string
	Imports() bool
	Revision() string
	Missing() error
	Keep(context.Context) error
}

// Store is the state in its backend, a statestore.Store.
type Store interface {
	guard.Store
	Latest() *statefile.State
	RequireLock() error
	ReplacedBlock() ledger.OwnBlock
	Forget(ctx context.Context, addresses ...string) error
	Rename(ctx context.Context, from, to string) error
	Delete(context.Context) error
}

// Planner runs Terraform's plan and apply, a [plan.Planner].
type Planner interface {
	Supply(ctx context.Context, use providers.Use, state guard.State, pinned map[string]string) error
	Release(context.Context)
	Versions() map[string]string
	Make(context.Context, guard.State, plan.Options) (*plan.Saved, error)
	Assume(state guard.State, versions map[string]string) *plan.Saved
	Describe(context.Context, *plan.Saved) error
	Intent(*plan.Saved) ledger.Intent
	PrepareApply(ctx, afterwards context.Context, saved *plan.Saved) (work guard.Work, finish func(guard.Outcome), err error)
	Basis(state guard.State, versions map[string]string) (plan.Basis, error)
}

// LastCheck keeps the last plan that found nothing to do, a [plan.CheckFile].
type LastCheck interface {
	Find(basis plan.Basis, maxAge time.Duration, now time.Time) (plan.Check, bool)
	Save(plan.Check, plan.Basis) error
	Forget() error
}

// QuickCheck replays a clean plan's calls to its providers, a [plan.QuickCheck].
type QuickCheck interface {
	Try(ctx context.Context, state guard.State, pinned map[string]string) (*plan.Saved, error)
	Keep(ctx context.Context, saved *plan.Saved, pinned map[string]string)
	Forget() error
}

// open sets the module up and checks its state. Only the state says for sure under which
// directory names the module runs, so a wrong guess means setting it up a second time.
func (c *Call) open(ctx context.Context, fallback worktree.Fallback) (Setup, guard.Checked, error) {
	setup, checked, err := c.openAt(ctx, fallback, "")
	if err != nil {
		return setup, checked, err
	}
	place, err := setup.Module.Misplaced(checked.State().Document, c.Guard.Receipt().Place)
	if err != nil || place == "" {
		return setup, checked, err
	}
	return c.openAt(ctx, fallback, place)
}

func (c *Call) openAt(ctx context.Context, fallback worktree.Fallback, place workcopy.Place) (Setup, guard.Checked, error) {
	setup, err := c.Machine.SetUp(ctx, fallback, place)
	if err != nil {
		return setup, guard.Checked{}, err
	}
	checked, err := c.check(ctx, setup.Store)
	return setup, checked, err
}

// check recovers what an earlier apply has left, reads the state, and makes sure that it is this
// deployment's. An unknown outcome is no error here: each verb finds it in the result, and decides.
func (c *Call) check(ctx context.Context, store guard.Store) (guard.Checked, error) {
	end := c.Report.Phase(ctx, report.PhaseState)
	checked, err := c.Guard.Check(ctx, store)
	end(&err)
	if checked.Unknown() != nil {
		return checked, nil
	}
	return checked, err
}

// unknownOr puts an unknown outcome before any other error, and before success.
func unknownOr(checked guard.Checked, err error) error {
	if checked.Unknown() == nil {
		return err
	}
	incident := *checked.Unknown()
	incident.Cause = err
	return &incident
}

// supply readies the providers. The verb releases them.
func (c *Call) supply(ctx context.Context, planner Planner, use providers.Use, state guard.State) (err error) {
	defer c.Report.Phase(ctx, report.PhaseProviders)(&err)
	return planner.Supply(ctx, use, state, c.Guard.Receipt().Providers)
}

// plan has Terraform make a plan. One that finds something to do ends all that MaxAge goes by.
func (c *Call) plan(ctx context.Context, setup Setup, state guard.State, options plan.Options) (saved *plan.Saved, err error) {
	defer c.Report.Phase(ctx, report.PhasePlan)(&err)
	options.NoRefresh = c.NoRefresh
	options.AfterRecovery = c.Guard.Receipt().State.NeedsRefresh
	if c.NoRefresh && options.AfterRecovery {
		c.Report.Notify(ctx, "refreshing in spite of NoRefresh, since objects have been recovered and not yet read")
		options.NoRefresh = false
	}
	if saved, err = setup.Planner.Make(ctx, state, options); err != nil {
		return nil, err
	}
	if saved.NeedsApply {
		if err := errors.Join(setup.LastCheck.Forget(), setup.QuickCheck.Forget()); err != nil {
			return nil, err
		}
	}
	if err := c.Guard.RequireFound(ctx, state, saved.NotFound); err != nil {
		return nil, err
	}
	if err := c.Guard.MarkSensitive(ctx, setup.Store, state, saved.MissingSensitive); err != nil {
		return nil, err
	}
	if c.Diff || c.PlanJSON {
		return saved, setup.Planner.Describe(ctx, saved)
	}
	return saved, nil
}

// showWithoutPlan is the outcome of a call that MaxAge has spared a plan. The outputs and resources are those of the state.
func (c *Call) showWithoutPlan(ctx context.Context, setup Setup, saved *plan.Saved) (Outcome, error) {
	if c.Diff {
		if err := setup.Planner.Describe(ctx, saved); err != nil {
			return Outcome{}, err
		}
	}
	return showing(saved.From, saved), nil
}

// keep notes the module and the providers' versions that a plan was made with. A Destroy
// without the source uses that module, and later plans keep to those versions.
func (c *Call) keep(ctx context.Context, setup Setup, saved *plan.Saved) error {
	keepErr := setup.Module.Keep(ctx)
	pinErr := c.Guard.Pin(setup.Planner.Versions(), setup.Module.PlaceToPin(), !saved.Targeted && !c.RefreshOnly)
	return errors.Join(keepErr, pinErr)
}
