package tfsafe

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/plan"
)

// Change is a change to one resource or output.
type Change = exec.Change

// Diagnostic is an error or warning of Terraform's.
type Diagnostic = exec.Diagnostic

// VersionChange is an upgrade or a downgrade. Its Name is a key of [Plan.Versions].
type VersionChange struct{ Name, Before, After string }

// Plan is what a deploy or destroy would do. Each list is sorted by address.
type Plan struct {
	Destroy bool
	// DeletesEverything is set if a Deploy would delete every object because its block is gone, as with a
	// wrong or half-synced source. Such a plan is refused unless there is an [Approver], which decides.
	DeletesEverything bool `json:",omitempty"`

	Changes []Change
	// Drift is what has happened outside Terraform since the last apply.
	Drift   []Change
	Outputs []Change
	// Versions are what the plan was made with, named as in [Result.Versions]. VersionChanges
	// are those that differ from the ones last applied, as far as those are known.
	Versions       map[string]string `json:",omitempty"`
	VersionChanges []VersionChange   `json:",omitempty"`
	// Digest names the changes and all that they were planned from: the module's files,
	// the inputs, the binary and providers, the backend, and the state's serial. It is the
	// same on another machine, and for another value of a secret. Describe sets it.
	Digest string

	// JSON is the plan in Terraform's JSON format, for policy tools, with "(sensitive)" in place
	// of each secret, and without the parts that tfsafe does not know. It is set only with [Deployment.PlanJSON].
	JSON json.RawMessage `json:",omitempty"`

	describe func(context.Context) error
	// forPeople has the same changes, with each list as one attribute.
	forPeople *exec.Plan
}

func newPlan(saved *plan.Saved) *Plan {
	hidden, forPeople := saved.Hidden()
	shown := &Plan{
		Destroy: saved.Destroy, DeletesEverything: saved.DeletesEverything,
		Changes: hidden.Changes, Drift: hidden.Drift, Outputs: hidden.Outputs,
		Digest: saved.Digest, JSON: slices.Clone(saved.JSON), forPeople: forPeople,
		Versions: maps.Clone(saved.Versions),
	}
	for _, change := range saved.VersionChanges {
		shown.VersionChanges = append(shown.VersionChanges, VersionChange(change))
	}
	return shown
}

// HasChanges reports whether any resource or output would change. A change of versions alone does not count.
func (p *Plan) HasChanges() bool { return p != nil && len(p.Changes)+len(p.Outputs) > 0 }

// Describe fills in the Digest and each change's Attributes, with secrets hidden.
// The first call costs about as much as the plan did, and must come from an
// [Approver]; [Deployment.Diff] has it done for every plan.
func (p *Plan) Describe(ctx context.Context) error {
	switch {
	case p.Digest != "":
		return nil
	case p.describe == nil:
		return engine.ErrPlanGone
	default:
		return p.describe(ctx)
	}
}

// Text returns the plan for a person to review, with its summary as the last line. It has
// the values once the plan has been described, and only the drift that the plan acts on.
func (p *Plan) Text() string {
	shown := exec.Plan{Changes: p.Changes, Drift: p.Drift, Outputs: p.Outputs}
	if p.forPeople != nil {
		shown = *p.forPeople
	}
	var versionChanges []plan.VersionChange
	for _, change := range p.VersionChanges {
		versionChanges = append(versionChanges, plan.VersionChange(change))
	}
	return plan.Text(shown, p.Versions, versionChanges)
}
