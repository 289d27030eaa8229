package tfsafe

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// Change is a change to one resource or output.
type Change = exec.Change

// Diagnostic is an error or warning of Terraform's.
type Diagnostic = exec.Diagnostic

// Plan is what a deploy or destroy would do. Each list is sorted by address.
type Plan struct {
	Destroy bool
	Changes []Change
	// Drift is what has happened outside Terraform since the last apply.
	Drift   []Change
	Outputs []Change
	// Digest names the changes, values included. It stays the same when they are
	// planned again, and does not depend on any secret. Describe sets it.
	Digest string

	describe func(context.Context) error
}

// HasChanges reports whether any resource or output would change.
func (p *Plan) HasChanges() bool { return p != nil && len(p.Changes)+len(p.Outputs) > 0 }

// Describe fills in the Digest and each change's Attributes, with secrets hidden.
// The first call costs about as much as the plan did, and must come from an
// [Approver]; [Deployment.Diff] has it done for every plan.
func (p *Plan) Describe(ctx context.Context) error {
	switch {
	case p.Digest != "":
		return nil
	case p.describe == nil:
		return fault.Invalid.Errorf("the saved plan is gone: call Describe from an Approver, or set Deployment.Diff")
	default:
		return p.describe(ctx)
	}
}

func (r *run) plan(ctx context.Context) (err error) {
	defer r.phase(ctx, PhasePlan)(&err)
	if err := r.checkVariables(); err != nil {
		return err
	}
	if r.workspaceMissing && r.goal == observing {
		err = r.useScratchState(ctx)
	} else {
		err = r.createWorkspace(ctx)
	}
	if err != nil {
		return err
	}
	planned, err := r.makePlan(ctx)
	if err != nil {
		return err
	}
	r.warn(ctx, planned.Warnings...)
	r.addUnreportedDrift(planned)
	r.needsApply = r.goal == destroying || len(planned.Changes)+len(planned.Drift)+len(planned.Outputs) > 0
	planned.Outputs = slices.DeleteFunc(planned.Outputs, func(c Change) bool { return generate.Reserved(c.Address) })

	plan := &Plan{Destroy: r.goal == destroying, Changes: planned.Changes, Drift: planned.Drift, Outputs: planned.Outputs}
	plan.describe = func(ctx context.Context) error {
		if plan.HasChanges() || len(plan.Drift) > 0 {
			if err := r.workdir.Diff(ctx, planned); err != nil {
				return err
			}
		}
		plan.Digest = planDigest(r.deployment.ID, plan)
		return nil
	}
	r.atEnd(func() { plan.describe = nil })
	r.result.Plan, r.result.Exists = plan, !r.state.Empty()
	if r.deployment.Diff {
		return plan.Describe(ctx)
	}
	return nil
}

func (r *run) makePlan(ctx context.Context) (*exec.Plan, error) {
	options := exec.PlanOptions{Destroy: r.goal == destroying}
	planned, err := r.workdir.Plan(ctx, options)
	if r.doubtsGateway(ctx, err) {
		if err := r.supplyProviders(ctx); err != nil {
			return nil, err
		}
		planned, err = r.workdir.Plan(ctx, options)
	}
	if means(err, wording.ProviderNotStarted) {
		repaired, repairErr := r.repairProviders(ctx)
		if repairErr != nil {
			return nil, repairErr
		}
		if repaired {
			return r.workdir.Plan(ctx, options)
		}
	}
	return planned, err
}

// addUnreportedDrift adds the objects that are gone along with all use of their
// provider. Terraform drops them from the state without a word.
func (r *run) addUnreportedDrift(planned *exec.Plan) {
	used, reported := tfconfig.Requirements(r.modules), map[string]bool{}
	for _, change := range slices.Concat(planned.Changes, planned.Drift) {
		reported[change.Address], reported[change.MovedFrom] = true, true
	}
	for _, resource := range r.state.Resources {
		provider := resource.ProviderAddress()
		_, direct := used[provider]
		if _, migrated := used[r.migrated(provider)]; direct || migrated || provider == tfconfig.BuiltinProvider || !resource.Managed() {
			continue
		}
		for _, instance := range resource.Instances {
			if address := r.keys.Address(resource.Address(instance)); !reported[address] {
				planned.Drift = append(planned.Drift, Change{Address: address, Action: exec.Delete})
			}
		}
	}
	slices.SortStableFunc(planned.Drift, func(a, b Change) int { return strings.Compare(a.Address, b.Address) })
}

// planDigest leaves out drift, which is not applied.
func planDigest(id string, plan *Plan) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %t\n", id, plan.Destroy)
	for _, changes := range [][]Change{plan.Changes, plan.Outputs} {
		fmt.Fprintln(hash, len(changes))
		for _, c := range changes {
			fmt.Fprintf(hash, "%q %q %q %t %d\n", c.Address, c.Action, c.MovedFrom, c.Imported, len(c.Attributes))
			for _, a := range c.Attributes {
				fmt.Fprintf(hash, "%q %q %q\n", a.Path, a.Before, a.After)
			}
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
