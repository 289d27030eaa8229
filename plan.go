package tfsafe

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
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

var errPlanGone = fault.Invalid.Errorf("the saved plan is gone: call Describe from an Approver, or set Deployment.Diff")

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
		return errPlanGone
	default:
		return p.describe(ctx)
	}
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
