package tfsafe

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
)

// Approver returns nil to have a plan applied. Any other error refuses it: the call
// returns that error as [ErrRefused], and the plan in its Result. To decide by the
// values, or to show them, call [Plan.Describe].
type Approver func(context.Context, *Plan) error

// RefuseDestructive is an [Approver] that refuses to delete or replace a resource.
func RefuseDestructive(_ context.Context, plan *Plan) error { return refuseDestructive(plan, false) }

// RefuseDestructiveUnlessTainted is like [RefuseDestructive], but lets a resource
// whose creation failed or was cut short be replaced.
func RefuseDestructiveUnlessTainted(_ context.Context, plan *Plan) error {
	return refuseDestructive(plan, true)
}

func refuseDestructive(plan *Plan, allowTainted bool) error {
	var refused []string
	for _, c := range plan.Changes {
		if c.Action == exec.Delete || c.Action == exec.Replace && (!allowTainted || c.Reason != "tainted") {
			refused = append(refused, string(c.Action)+" "+c.Address)
		}
	}
	if len(refused) > 0 {
		return fmt.Errorf("it would %s", someOf(refused))
	}
	return nil
}

// AcceptDigest approves only the plan with this digest, so that a person can
// approve in one reconcile what an earlier one showed.
func AcceptDigest(digest string) Approver {
	return func(ctx context.Context, plan *Plan) error {
		if err := plan.Describe(ctx); err != nil {
			return err
		}
		if plan.Digest != strings.TrimSpace(digest) {
			return fmt.Errorf("it needs approval by its digest, %s", plan.Digest)
		}
		return nil
	}
}

func (r *run) approve(ctx context.Context) (err error) {
	if r.deployment.Approve == nil || !r.result.Plan.HasChanges() {
		return nil
	}
	defer r.phase(ctx, PhaseApprove)(&err)
	err = r.deployment.Approve(ctx, r.result.Plan)
	// A plan that could not be described has not been refused.
	if _, notDescribed := errors.AsType[*exec.Error](err); err == nil || notDescribed {
		return err
	}
	return fault.Refused.Errorf("the plan was refused: %w", err)
}

// someOf joins a list for a message.
func someOf(items []string) string {
	const most = 20
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
