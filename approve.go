package tfsafe

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// Approver returns nil to have a plan applied. Any other error refuses it: the call
// returns that error as [ErrRefused], and the plan in its Result. To decide by the
// values, or to show them, call [Plan.Describe].
type Approver func(context.Context, *Plan) error

// RefuseDestructive is an [Approver] that refuses to delete or replace a resource,
// and any action that tfsafe does not know.
func RefuseDestructive(_ context.Context, plan *Plan) error { return refuseDestructive(plan, false) }

// RefuseDestructiveUnlessTainted is like [RefuseDestructive], but lets a resource
// whose creation failed or was cut short be replaced.
func RefuseDestructiveUnlessTainted(_ context.Context, plan *Plan) error {
	return refuseDestructive(plan, true)
}

func refuseDestructive(plan *Plan, allowTainted bool) error {
	var refused []string
	for _, c := range plan.Changes {
		switch c.Action {
		case exec.Create, exec.Update, exec.Move, exec.Import, exec.Forget, exec.Invoke:
		case exec.Delete, exec.Replace:
			if c.Action == exec.Delete || !allowTainted || c.Reason != "tainted" {
				refused = append(refused, string(c.Action)+" "+c.Address)
			}
		default:
			refused = append(refused, fmt.Sprintf("change %s in a way that tfsafe does not know (%s)", c.Address, c.Action))
		}
	}
	if len(refused) > 0 {
		return fmt.Errorf("it would %s", ledger.SomeOf(refused))
	}
	return nil
}

// AcceptDigest approves only the plan with this digest, so that a person can
// approve in one reconcile what an earlier one showed. The digest is spent once the
// state has changed.
func AcceptDigest(digest string) Approver {
	return func(ctx context.Context, plan *Plan) error {
		if err := plan.Describe(ctx); err != nil {
			return err
		}
		switch digest := strings.TrimSpace(digest); {
		case digest == plan.Digest:
			return nil
		case len(digest) == basisDigits+wholeDigits && strings.HasPrefix(plan.Digest, digest[:basisDigits]):
			return fmt.Errorf("the approved module, inputs and state have given other changes, with the digest %s. Either something has "+
				"changed outside Terraform, or the plan differs each time, as with plantimestamp(), and so cannot be approved by digest", plan.Digest)
		default:
			return fmt.Errorf("it needs approval by its digest, %s", plan.Digest)
		}
	}
}

func (c *call) approve(ctx context.Context, store *statestore.Store, planned *savedPlan) (err error) {
	plan := planned.public()
	if storesDrift := c.deployment.RefreshOnly && len(plan.Drift) > 0; c.deployment.Approve == nil || !plan.HasChanges() && !storesDrift {
		return nil
	}
	defer c.report.phase(ctx, PhaseApprove)(&err)
	plan.describe = func(ctx context.Context) error {
		if err := planned.describe(ctx); err != nil {
			return c.report.Error(ctx, err)
		}
		described := planned.public()
		plan.Changes, plan.Drift = append(plan.Changes[:0], described.Changes...), append(plan.Drift[:0], described.Drift...)
		plan.Outputs, plan.Digest = append(plan.Outputs[:0], described.Outputs...), described.Digest
		plan.forPeople = described.forPeople
		return nil
	}
	if err = c.deployment.Approve(ctx, plan); err == nil {
		return nil
	}
	if planned.newWorkspace {
		if err := store.Delete(ctx); err != nil {
			c.report.Notify(ctx, "the empty workspace that was made for this plan stays: %v", err)
		}
	}
	// A plan that tfsafe could not describe has not been refused.
	return cmp.Or(planned.describeErr, fault.Refused.Errorf("the plan was refused: %w", err))
}
