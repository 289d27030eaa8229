package tfsafe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
)

// planWithinLimits returns a plan that may be applied. While an outcome is unknown, that is
// one which imports all the objects in question, or some of them and does no more.
func (c *call) planWithinLimits(ctx context.Context, store *statestore.Store, checked guard.Checked, lease *providers.Lease) (*savedPlan, error) {
	planned, err := c.plan(ctx, store, checked.State(), lease, address.Texts(c.inputs.Scope.Targets))
	if err == nil {
		err = c.checkScope(store.Module, checked.State().Document, planned.raw.Changes)
	}
	if err != nil || checked.Unknown() == nil || c.purpose == engine.Observing {
		return planned, err
	}
	imports := planned.importsOf(checked.Unknown().Addresses)
	if len(imports) == len(checked.Unknown().Addresses) {
		return planned, nil
	}
	if _, err := inputs.Arguments(imports, "", c.report.secrets); err != nil || len(imports) == 0 {
		return nil, cmp.Or(err, errNoImport)
	}
	c.report.Notify(ctx, "planning only the import of %s, since the outcome of other creates is still unknown", ledger.SomeOf(imports))
	if planned, err = c.plan(ctx, store, checked.State(), lease, imports); err == nil && checked.Allows(planned.forLedger()) != nil {
		return nil, errImportCreates
	}
	return planned, err
}

var (
	errNoImport      = errors.New("the plan imports none of them")
	errImportCreates = errors.New("what is to be imported depends on something that would be created: import that too")
)

func (c *call) plan(ctx context.Context, store *statestore.Store, state guard.State, lease *providers.Lease, targets []string) (p *savedPlan, err error) {
	defer c.report.phase(ctx, PhasePlan)(&err)
	if err := cmp.Or(store.Module.CheckVariables(ctx), c.checkImports(store.Module)); err != nil {
		return nil, err
	}
	c.report.Warn(ctx, store.Module.Warnings(state.Document)...)
	if c.deployment.NoRefresh && c.guard.Receipt().State.NeedsRefresh {
		c.report.Notify(ctx, "refreshing in spite of NoRefresh, since objects have been recovered and not yet read")
	}
	p = &savedPlan{call: c, from: basis{store, state.Snapshot, lease.Versions()}, destroy: c.purpose == engine.Destroying, began: time.Now().UTC()}
	if c.purpose == engine.Observing {
		p.workdir, err = store.ForObserving(ctx)
	} else {
		p.workdir, p.newWorkspace, err = store.ForPlan(ctx)
	}
	if err != nil {
		return nil, err
	}
	if p.raw, err = makePlan(ctx, p.workdir, c.planOptions(targets), lease); err != nil {
		return nil, err
	}
	p.learnSecretsForWarnings(ctx, p.raw.Warnings)
	c.report.Warn(ctx, p.raw.Warnings...)
	if len(targets) == 0 && !c.deployment.RefreshOnly {
		p.raw.Drift = withUnreportedDrift(p.raw, lease.Unused())
	}
	p.targeted = len(targets) > 0
	p.needsApply = p.destroy || len(p.raw.Changes)+len(p.raw.Drift) > 0 || slices.ContainsFunc(p.raw.Outputs, func(output Change) bool {
		return output.Address != generate.ModuleOutput || c.purpose == engine.Deploying && store.Module.NeedsNote(state.Document)
	})
	if p.needsApply {
		if err := c.lastCheck().Forget(); err != nil {
			return nil, err
		}
	}
	p.raw.Outputs = slices.DeleteFunc(p.raw.Outputs, func(c Change) bool { return generate.Reserved(c.Address) })
	if c.deployment.Log != nil && (len(p.raw.Changes) > 0 || c.deployment.LogLevel != "") {
		if _, err := p.show(ctx); err != nil { // for the secrets in it, which the log may be about to get
			return nil, err
		}
		c.flushDebugLog(ctx)
	}
	if c.deployment.Diff || c.deployment.PlanJSON {
		return p, p.describe(ctx)
	}
	return p, nil
}

// makePlan tries again for as long as the lease finds something to put right.
func makePlan(ctx context.Context, workdir *exec.Workdir, options exec.PlanOptions, lease *providers.Lease) (*exec.Plan, error) {
	for {
		planned, planErr := workdir.Plan(ctx, options)
		if again, err := lease.Recover(ctx, planErr); !again || err != nil {
			return planned, cmp.Or(err, lease.BlameScripts(planErr))
		}
	}
}

// withUnreportedDrift adds the objects that are gone along with all use of their
// provider. Terraform drops them from the state without a word.
func withUnreportedDrift(planned *exec.Plan, ofUnusedProviders []string) []Change {
	drift, reported := planned.Drift, map[string]bool{}
	for _, change := range slices.Concat(planned.Changes, planned.Drift) {
		reported[change.Address], reported[change.MovedFrom] = true, true
	}
	for _, address := range ofUnusedProviders {
		if !reported[address] {
			drift = append(drift, Change{Address: address, Action: exec.Delete})
		}
	}
	slices.SortStableFunc(drift, func(a, b Change) int { return strings.Compare(a.Address, b.Address) })
	return drift
}

// destroyNothing is the whole of a Destroy whose state is empty already.
func (c *call) destroyNothing(ctx context.Context, store *statestore.Store, state guard.State) (Result, error) {
	p := &savedPlan{call: c, from: basis{store: store, state: state.Snapshot}, raw: &exec.Plan{}, destroy: true}
	if err := p.describe(ctx); err != nil {
		return Result{}, err
	}
	return c.publish(state, p.public())
}
