package tfsafe

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/guard"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
)

func (c *call) plan(ctx context.Context, store *statestore.Store, state guard.State, lease *providers.Lease) (p *savedPlan, err error) {
	defer c.report.phase(ctx, PhasePlan)(&err)
	if err := store.Module.CheckVariables(); err != nil {
		return nil, err
	}
	c.report.Warn(ctx, store.Module.Warnings(state.Document)...)
	p = &savedPlan{call: c, from: basis{store, state.Snapshot, lease.Versions()}, destroy: c.purpose == engine.Destroying}
	if c.purpose == engine.Observing {
		p.workdir, err = store.ForObserving(ctx)
	} else {
		p.workdir, p.newWorkspace, err = store.ForPlan(ctx)
	}
	if err != nil {
		return nil, err
	}
	if p.raw, err = makePlan(ctx, p.workdir, exec.PlanOptions{Destroy: p.destroy}, lease); err != nil {
		return nil, err
	}
	p.learnSecretsForWarnings(ctx, p.raw.Warnings)
	c.report.Warn(ctx, p.raw.Warnings...)
	p.raw.Drift = withUnreportedDrift(p.raw, lease.Unused())
	p.needsApply = p.destroy || len(p.raw.Changes)+len(p.raw.Drift) > 0 || slices.ContainsFunc(p.raw.Outputs, func(output Change) bool {
		return output.Address != generate.ModuleOutput || c.purpose == engine.Deploying && store.Module.NeedsNote(state.Document)
	})
	p.raw.Outputs = slices.DeleteFunc(p.raw.Outputs, func(c Change) bool { return generate.Reserved(c.Address) })
	if c.deployment.Diff {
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
