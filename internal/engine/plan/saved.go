// Package plan makes Terraform's plans, scopes, describes and digests them, and readies their
// apply. It also has the two ways in which MaxAge does without a plan: the last check, and the quick check.
package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// CheckKind mirrors the root package's, which documents it.
type CheckKind string

// The kinds of check.
const (
	CheckFull     CheckKind = "full"
	CheckQuick    CheckKind = "quick"
	CheckRepeated CheckKind = "repeated"
)

// Saved is a plan, and what the call has learnt about it. Callers get only the copies that
// Hidden returns, so nothing that they do to one can change what is applied.
type Saved struct {
	// Raw is as Terraform reported it, with secrets in clear.
	Raw exec.Plan
	// From is the state that it was made from.
	From guard.State
	// Began and Check are zero for a plan that stands for no check, such as that of a repair.
	Began time.Time
	Check CheckKind

	Destroy, Targeted bool
	// NeedsApply is also set where Terraform has something to store that no plan shows.
	NeedsApply bool
	// Encrypted is set if OpenTofu may encrypt the state. Even a plan without changes must then be applied.
	Encrypted bool
	// DeletesEverything is as in the root package's Plan.
	DeletesEverything bool
	// NotFound are the objects that seem gone while their provider's settings have changed.
	NotFound []ledger.NotFound
	// MissingSensitive maps addresses in From to the sensitive paths that their objects should have.
	MissingSensitive map[string][]statefile.Path
	// NewWorkspace is set if the workspace was created for this plan.
	NewWorkspace bool

	// Versions and VersionChanges are as in the root package's Plan.
	Versions       map[string]string
	VersionChanges []VersionChange
	// Upgrades is set if an apply may change the version of a provider or a child, and so needs approval even without changes.
	Upgrades bool

	// Digest is empty until the plan has been described. JSON is then set too if the deployment
	// asks for it, and has its secrets hidden.
	Digest string
	JSON   []byte

	secrets *inputs.Secrets
	// providers maps addresses to versions.
	providers map[string]string
	// workdir has the plan's file. It is nil unless Terraform made the plan.
	workdir *exec.Workdir
	// These are nil until they are needed. document is what values were read from, and forPeople
	// has the changes of Raw with each list as one attribute.
	values    *planfile.Values
	document  []byte
	forPeople *exec.Plan
	creates   []providers.Create
}

// FindsWork reports whether the plan shows anything.
func (s *Saved) FindsWork() bool {
	return len(s.Raw.Changes)+len(s.Raw.Drift)+len(s.Raw.Outputs) > 0
}

// Hidden returns a new copy of the plan with its secrets hidden. Once the plan has been
// described, it also returns a copy for [Text].
func (s *Saved) Hidden() (plan exec.Plan, forPeople *exec.Plan) {
	if s.forPeople != nil {
		forPeople = new(s.hide(*s.forPeople))
	}
	return s.hide(s.Raw), forPeople
}

func (s *Saved) hide(raw exec.Plan) exec.Plan {
	return exec.Plan{Changes: s.hideIn(raw.Changes), Drift: s.hideIn(raw.Drift), Outputs: s.hideIn(raw.Outputs)}
}

func (s *Saved) hideIn(raw []exec.Change) (hidden []exec.Change) {
	for _, c := range raw {
		c.Address = s.secrets.Address(c.Address)
		c.MovedFrom = s.secrets.Address(c.MovedFrom)
		c.Attributes = slices.Clone(c.Attributes)
		for i, attribute := range c.Attributes {
			c.Attributes[i] = planfile.Hide(attribute, s.secrets.Redactor(inputs.Marked))
		}
		hidden = append(hidden, c)
	}
	slices.SortStableFunc(hidden, byAddress)
	return hidden
}

func byAddress(a, b exec.Change) int { return strings.Compare(a.Address, b.Address) }
