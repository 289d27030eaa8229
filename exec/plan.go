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

// Change is a change to one resource or output, or one run of a provider's action.
type Change struct {
	// Address is a resource's or an action's address, or an output's name.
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
	// Attributes is nil unless the engine has described the plan. An action has its arguments here.
	Attributes []Attribute
}

// Attribute is one value that a change touches.
type Attribute struct {
	// Path leads to the value, as in `tags["team"]` or `rule[0].port`. It is
	// empty for the whole of an output.
	Path string
	// Before and After are exact JSON, "(sensitive)", "(known after apply)", or
	// empty where there is no value. If either is secret, both are hidden.
	Before, After     string
	ForcesReplacement bool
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
	// KeepFailed keeps what Terraform has saved of a plan that fails, for [Workdir.ShowPlan].
	KeepFailed bool
	// Parallelism bounds the operations under way. Zero is Terraform's default.
	Parallelism int
	// Targets, if there are any, limit a plan to those addresses and what they depend on.
	// Replace are replaced even if they have not changed. Other users can see both as arguments.
	Targets, Replace []string
}

func (o PlanOptions) args() []string {
	args := parallelism(o.Parallelism)
	if o.Destroy {
		args = append(args, "-destroy")
	}
	if o.NoRefresh {
		args = append(args, "-refresh=false")
	}
	if o.RefreshOnly {
		args = append(args, "-refresh-only")
	}
	if o.NoLock {
		args = append(args, "-lock=false")
	}
	for _, address := range o.Targets {
		args = append(args, "-target="+address)
	}
	for _, address := range o.Replace {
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

// Plan plans, and saves the plan for [Workdir.ShowPlan] and [Workdir.Apply].
func (w *Workdir) Plan(ctx context.Context, options PlanOptions) (*Plan, error) {
	// Terraform keeps the mode of a file that exists.
	if err := os.WriteFile(w.planFile(), nil, 0o600); err != nil {
		return nil, err
	}
	args := slices.Concat([]string{"plan", "-json", w.lockTimeout(), "-out=" + w.planFile()}, w.varFile(), options.args())
	s := &stream{quoteSource: w.config.QuoteSource}
	if _, err := w.run(ctx, command{name: "plan", args: args, stream: s}); err != nil {
		if !options.KeepFailed {
			w.removePlan()
		}
		return nil, err
	}
	if !s.summarised {
		w.removePlan()
		return nil, fault.Failed.Errorf("plan's output is incomplete: is the disk that holds %s full?", w.config.PrivateDir)
	}
	s.plan.markActedOn(options.RefreshOnly)
	for _, changes := range [][]Change{s.plan.Changes, s.plan.Drift, s.plan.Outputs} {
		slices.SortFunc(changes, func(a, b Change) int {
			return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Action, b.Action))
		})
	}
	s.plan.Warnings = s.warnings()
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

// ShowPlan returns the saved plan in Terraform's JSON format, secrets included. It
// costs about as much as a plan, since Terraform starts the providers.
func (w *Workdir) ShowPlan(ctx context.Context) ([]byte, error) {
	return w.run(ctx, command{name: "show", args: w.moduleArgs([]string{"show"}, "-json", w.planFile())})
}

// removePlan deletes a plan that failed, since it may hold the variables in clear.
func (w *Workdir) removePlan() { _ = os.Remove(w.planFile()) }

func (w *Workdir) planFile() string { return w.private(secretfile.Plan) }
