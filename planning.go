package tfsafe

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
)

// savedPlan is a plan on disk, as Terraform reported it. Callers get only copies with
// the secrets hidden, so nothing that they do to one can change what is applied.
type savedPlan struct {
	raw     *exec.Plan
	workdir *exec.Workdir
	id      string
	secrets *inputs.Secrets

	destroy, needsApply bool
	// newWorkspace is set if the workspace was created for this plan.
	newWorkspace bool

	described, closed bool
	// describeErr is the failure of the last attempt to describe it.
	describeErr error
}

func (c *call) plan(ctx context.Context, store *statestore.Store, lease *providers.Lease) (p *savedPlan, err error) {
	defer c.report.phase(ctx, PhasePlan)(&err)
	if err := store.Module.CheckVariables(); err != nil {
		return nil, err
	}
	p = &savedPlan{id: c.deployment.ID, secrets: c.report.secrets, destroy: c.purpose == engine.Destroying}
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
	c.report.Warn(ctx, p.raw.Warnings...)
	p.raw.Drift = withUnreportedDrift(p.raw, lease.Unused())
	p.needsApply = p.destroy || len(p.raw.Changes)+len(p.raw.Drift)+len(p.raw.Outputs) > 0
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

func (p *savedPlan) describe(ctx context.Context) error {
	switch {
	case p.described:
		return nil
	case p.closed:
		return errPlanGone
	case len(p.raw.Changes)+len(p.raw.Drift)+len(p.raw.Outputs) > 0:
		p.describeErr = p.workdir.Diff(ctx, p.raw)
	}
	p.described = p.describeErr == nil
	return p.describeErr
}

func (p *savedPlan) close() { p.closed = true }

// public returns a new copy for a caller.
func (p *savedPlan) public() *Plan {
	plan := &Plan{
		Destroy: p.destroy,
		Changes: hideInChanges(p.secrets, p.raw.Changes), Drift: hideInChanges(p.secrets, p.raw.Drift), Outputs: hideInChanges(p.secrets, p.raw.Outputs),
	}
	if p.described {
		plan.Digest = planDigest(p.id, plan)
	}
	return plan
}

func (c *call) emptyDestroyPlan() *Plan {
	return (&savedPlan{raw: &exec.Plan{}, id: c.deployment.ID, secrets: c.report.secrets, destroy: true, described: true}).public()
}
