package exec

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// Action is what happens to a resource or an output.
type Action string

// The actions. Later versions of Terraform may bring more, and a change that Terraform
// has no word for is "unknown". Take any other as one that can destroy and create.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Move    Action = "move"
	Import  Action = "import"
	// Forget drops a resource from the state, and leaves the object.
	Forget Action = "forget"
	// Invoke runs a provider's action.
	Invoke Action = "invoke"

	unknown Action = "unknown"
	noop    Action = "noop"
	read    Action = "read"
	// open is how OpenTofu lists an ephemeral resource, in every plan.
	open Action = "open"
)

// Change is a change to one resource or output.
type Change struct {
	// Address is a resource's address, or an output's name.
	Address string
	Action  Action
	// Reason is Terraform's own, such as "tainted" or "cannot_update".
	Reason string
	// MovedFrom is the resource's previous address, if it has one.
	MovedFrom string
	Imported  bool
	// ActedOn marks drift that the plan undoes or builds on, or that it is there to store.
	// Providers report much other drift that is of no consequence.
	ActedOn bool
	// Attributes is nil until a diff is asked for.
	Attributes []Attribute
}

// Plan is what an apply would do. Each list is sorted by address.
type Plan struct {
	Changes []Change
	// Drift is what has happened outside Terraform since the last apply.
	Drift    []Change
	Outputs  []Change
	Warnings []Diagnostic
}

// PlanOptions are the choices of [Workdir.Plan].
type PlanOptions struct {
	Destroy bool
	// NoRefresh trusts the state. RefreshOnly plans only to bring the state up to date.
	NoRefresh, RefreshOnly bool
	// NoLock is only for a plan that will not be applied.
	NoLock bool
	// Parallelism bounds the operations under way. Zero is Terraform's default.
	Parallelism int
	// Scope is nil to plan everything, and to replace nothing unasked.
	Scope *Scope
}

// Scope singles out resources by their addresses, which other users can see as arguments.
type Scope struct {
	// Targets, if there are any, limit a plan to those and what they depend on.
	Targets []string
	// Replace are replaced even if they have not changed.
	Replace []string
}

func (o PlanOptions) args() []string {
	args := parallelism(o.Parallelism)
	for flag, set := range map[string]bool{"-destroy": o.Destroy, "-refresh=false": o.NoRefresh, "-refresh-only": o.RefreshOnly, "-lock=false": o.NoLock} {
		if set {
			args = append(args, flag)
		}
	}
	scope := cmp.Or(o.Scope, &Scope{})
	for _, address := range scope.Targets {
		args = append(args, "-target="+address)
	}
	for _, address := range scope.Replace {
		args = append(args, "-replace="+address)
	}
	return args
}

func parallelism(n int) []string {
	if n == 0 {
		return nil
	}
	return []string{"-parallelism=" + strconv.Itoa(n)}
}

// Plan plans, and saves the plan for [Workdir.Diff] and [Workdir.Apply].
func (w *Workdir) Plan(ctx context.Context, options PlanOptions) (*Plan, error) {
	// Terraform keeps the mode of a file that exists.
	if err := os.WriteFile(w.planFile(), nil, 0o600); err != nil {
		return nil, err
	}
	args := slices.Concat([]string{"plan", "-json", w.lockTimeout(), "-out=" + w.planFile()}, w.varFile(), options.args())
	s := &stream{}
	if _, err := w.run(ctx, command{name: "plan", args: args, stream: s}); err != nil {
		w.DiscardPlan()
		return nil, err
	}
	if !s.summarised {
		w.DiscardPlan()
		return nil, fault.Failed.Errorf("plan's output is incomplete: is the disk that holds %s full?", w.config.PrivateDir)
	}
	s.plan.markActedOn(options.RefreshOnly)
	for _, changes := range [][]Change{s.plan.Changes, s.plan.Drift, s.plan.Outputs} {
		for i, change := range changes {
			changes[i].Address, changes[i].MovedFrom = w.keys.Address(change.Address), w.keys.Address(change.MovedFrom)
		}
		slices.SortFunc(changes, func(a, b Change) int {
			return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Action, b.Action))
		})
	}
	s.plan.Warnings = w.hideIn(s.warnings())
	return &s.plan, nil
}

func (p *Plan) markActedOn(all bool) {
	changing := map[string]bool{}
	for _, change := range p.Changes {
		changing[change.Address] = change.Action != Move
	}
	for i, drift := range p.Drift {
		p.Drift[i].ActedOn = all || changing[drift.Address]
	}
}

// DiscardPlan deletes the saved plan, which holds the variables in clear.
func (w *Workdir) DiscardPlan() { _ = os.Remove(w.planFile()) }

func (w *Workdir) planFile() string { return w.private(secretfile.Plan) }
