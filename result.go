package tfsafe

import (
	"time"

	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/outputs"
)

// Result is what a call found and did. Beside an error it holds the Receipt, the
// Warnings, the Plan if one was made, and after a failed apply the Resources.
type Result struct {
	// Exists reports whether the state holds anything.
	Exists bool
	// Owner is empty unless [Engine.Show] has read a state that names another deployment, whose ID it is.
	Owner string `json:",omitempty"`
	// Plan is what was applied, or for Observe, what Deploy would apply.
	Plan *Plan
	// Outputs are the state's. Terraform does not store one that is null.
	Outputs outputs.Set
	// Resources are the objects in the state, without data sources.
	Resources []Resource
	// Versions are those that the state was last applied with. The keys are "binary", each provider's
	// address, and the address of each call of a registry's module. Plain Terraform records none.
	Versions map[string]string `json:",omitempty"`
	// Revision is the commit of a git source, or the version of a registry's, that was planned.
	Revision string
	// Check says how the Plan came about, and CheckedAt when that check began. Both are zero
	// if the call has looked at no object.
	Check     CheckKind `json:",omitempty"`
	CheckedAt time.Time `json:",omitzero"`
	// Receipt is short text without secrets, for the next call's
	// [Deployment.Receipt]. It changes only when there is news.
	Receipt  string
	Warnings []Diagnostic

	// secrets is a pointer to a pointer, so that no verb of fmt prints them.
	secrets **[]string
}

// CheckKind is a way to find out what there is to do. Without [Deployment.MaxAge], every check is full.
type CheckKind string

const (
	// CheckFull is a plan by Terraform.
	CheckFull CheckKind = "full"
	// CheckQuick is an Observe's. The providers have read every object again, and have given the
	// replies that they gave in a full plan which found nothing to do.
	CheckQuick CheckKind = "quick"
	// CheckRepeated is a Deploy's. It has read no object, and gives the result of an earlier call.
	CheckRepeated CheckKind = "repeated"
)

// HoldsSecret reports whether any part of a value is a secret of the inputs, or an attribute that
// the state marks sensitive. Terraform flags an output only as a whole, so this tells its parts apart.
func (r Result) HoldsSecret(value outputs.Value) bool {
	return r.secrets != nil && redact.New(**r.secrets).Holds(string(value.JSON()))
}

// Resource is one object in a state.
type Resource struct {
	Address string
	Type    string
	// Provider is the full source address.
	Provider string
	Tainted  bool
	// Attributes are all flagged sensitive, since a state does not reliably say
	// which are. [outputs.Get] reads them all the same.
	Attributes outputs.Set
}

func newResult(r engine.Result, err error) (Result, error) {
	result := Result{Exists: r.Exists, Owner: r.Owner, Outputs: r.Outputs, Versions: r.Versions, Revision: r.Revision, Receipt: r.Receipt, Warnings: r.Warnings}
	if len(r.Secrets) > 0 {
		result.secrets = new(&r.Secrets)
	}
	if r.Plan != nil {
		result.Plan = newPlan(r.Plan)
		result.Check = CheckKind(r.Plan.Check)
		result.CheckedAt = r.Plan.Began
	}
	for _, resource := range r.Resources {
		result.Resources = append(result.Resources, Resource(resource))
	}
	return result, err
}
