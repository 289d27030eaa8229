package tfsafe

import (
	"context"
	"fmt"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// Approver returns nil to have a plan applied. Any other error refuses it: the call
// returns that error as [ErrRefused], and the plan in its Result. To decide by the
// values, or to show them, call [Plan.Describe].
type Approver func(context.Context, *Plan) error

// RefuseDestructive is an [Approver] that refuses to delete or replace a resource,
// and any action that tfsafe does not know.
func RefuseDestructive(_ context.Context, p *Plan) error { return refuseDestructive(p, false) }

// RefuseDestructiveUnlessTainted is like [RefuseDestructive], but lets a resource
// whose creation failed or was cut short be replaced.
func RefuseDestructiveUnlessTainted(_ context.Context, p *Plan) error {
	return refuseDestructive(p, true)
}

func refuseDestructive(p *Plan, allowTainted bool) error {
	var refused []string
	for _, c := range p.Changes {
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
// state has changed. A refusal says which part of the plan differs.
func AcceptDigest(digest string) Approver {
	digest = strings.TrimSpace(digest)
	return func(ctx context.Context, p *Plan) error {
		if err := p.Describe(ctx); err != nil {
			return err
		}
		if digest == p.Digest {
			return nil
		}
		if why := plan.Mismatch(digest, p.Digest); why != "" {
			return fmt.Errorf("%s. It needs approval by its digest, %s", why, p.Digest)
		}
		return fmt.Errorf("it needs approval by its digest, %s", p.Digest)
	}
}

// ask shows the approver a copy of the plan, which its Describe fills in.
func (a Approver) ask(ctx context.Context, saved *plan.Saved, describe func(context.Context) error) error {
	shown := newPlan(saved)
	shown.describe = func(ctx context.Context) error {
		if err := describe(ctx); err != nil {
			return err
		}
		// The slices are filled in place, since the approver may be ranging over one.
		described := newPlan(saved)
		described.Changes = append(shown.Changes[:0], described.Changes...)
		described.Drift = append(shown.Drift[:0], described.Drift...)
		described.Outputs = append(shown.Outputs[:0], described.Outputs...)
		*shown = *described
		return nil
	}
	return a(ctx, shown)
}
