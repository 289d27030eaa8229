package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// RemoveFromState waits for the deployment's turn, and runs [Call.RemoveFromState].
func (e *Engine) RemoveFromState(ctx context.Context, request Request, addresses []string) (Result, error) {
	return e.call(ctx, request, once(func(t *turn, ctx context.Context) (Outcome, error) { return t.RemoveFromState(ctx, addresses) }))
}

// MoveInState waits for the deployment's turn, and runs [Call.MoveInState].
func (e *Engine) MoveInState(ctx context.Context, request Request, from, to string) (Result, error) {
	return e.call(ctx, request, once(func(t *turn, ctx context.Context) (Outcome, error) { return t.MoveInState(ctx, from, to) }))
}

// Untaint waits for the deployment's turn, and runs [Call.Untaint].
func (e *Engine) Untaint(ctx context.Context, request Request, addresses []string) (Result, error) {
	return e.call(ctx, request, once(func(t *turn, ctx context.Context) (Outcome, error) { return t.Untaint(ctx, addresses) }))
}

// ReplaceProvider waits for the deployment's turn, and runs [Call.ReplaceProvider].
func (e *Engine) ReplaceProvider(ctx context.Context, request Request, fromText, toText string) (Result, error) {
	return e.call(ctx, request, once(func(t *turn, ctx context.Context) (Outcome, error) {
		tofu := t.inputs.Config.Install.Product == install.OpenTofu
		from, fromErr := providerInState(fromText, tofu)
		to, toErr := tfconfig.ProviderAddress(toText, tofu)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return Outcome{}, err
		}
		return t.ReplaceProvider(ctx, from, to)
	}))
}

// providerInState also takes an address without a namespace, which only a state may have.
func providerInState(text string, tofu bool) (string, error) {
	switch {
	case strings.HasPrefix(text, "-/"):
		return tfconfig.DefaultRegistry(tofu) + "/" + text, nil
	case tfconfig.IsLegacyProvider(text):
		return text, nil
	default:
		return tfconfig.ProviderAddress(text, tofu)
	}
}

// RemoveFromState drops resources or modules from the state.
func (c *Call) RemoveFromState(ctx context.Context, addresses []string) (Outcome, error) {
	parsed, err := inputs.Arguments(addresses, c.ModuleName, c.Report.Secrets)
	if err != nil {
		return Outcome{}, err
	}
	if len(parsed) == 0 {
		return Outcome{}, fault.Invalid.Errorf("name at least one address to remove from the state")
	}
	return c.repair(ctx, func(store Store, checked guard.Checked) (repair, error) {
		instances, err := objectsIn(checked.State(), parsed...)
		r := repair{run: func() error { return store.Forget(ctx, address.Texts(parsed)...) }}
		for _, instance := range instances {
			r.changes = append(r.changes, exec.Change{Address: instance, Action: exec.Forget})
		}
		return r, err
	})
}

// MoveInState gives a resource or module another address in the state.
func (c *Call) MoveInState(ctx context.Context, fromText, toText string) (Outcome, error) {
	parsed, err := inputs.Arguments([]string{fromText, toText}, c.ModuleName, c.Report.Secrets)
	if err != nil {
		return Outcome{}, err
	}
	from := parsed[0]
	to := parsed[1]
	if (from.Resource == "") != (to.Resource == "") {
		return Outcome{}, fault.Invalid.Errorf("cannot move %s to %s: name two resources, or two modules", from.Text, to.Text)
	}
	return c.repair(ctx, func(store Store, checked guard.Checked) (repair, error) {
		instances, err := objectsIn(checked.State(), from)
		taken := checked.State().Document.Addresses()
		r := repair{run: func() error { return store.Rename(ctx, from.Text, to.Text) }}
		for _, instance := range instances {
			moved := to.Text + strings.TrimPrefix(instance, from.Text)
			if slices.Contains(taken, moved) {
				return repair{}, fault.Invalid.Errorf("%s is in the state already: move or remove it first", moved)
			}
			r.changes = append(r.changes, exec.Change{Address: moved, MovedFrom: instance, Action: exec.Move})
		}
		return r, err
	})
}

// Untaint keeps the tainted objects that the addresses contain from being replaced.
func (c *Call) Untaint(ctx context.Context, addresses []string) (Outcome, error) {
	parsed, err := inputs.Arguments(addresses, c.ModuleName, c.Report.Secrets)
	if err != nil {
		return Outcome{}, err
	}
	if len(parsed) == 0 {
		return Outcome{}, fault.Invalid.Errorf("name at least one address to untaint")
	}
	return c.repair(ctx, func(_ Store, checked guard.Checked) (repair, error) {
		instances, err := taintedIn(checked.State(), parsed)
		r := repair{run: func() error { return c.Guard.Rewrite(ctx, checked, statefile.Edits{Untaint: instances}) }}
		for _, instance := range instances {
			// Once it is untainted, the old object would pass for a replacement that may have been made.
			if unknown := checked.Unknown(); unknown != nil && slices.Contains(unknown.Addresses, c.Report.Secrets.Address(instance)) {
				return repair{}, unknown
			}
			r.changes = append(r.changes, plan.Untainting(instance))
		}
		return r, err
	})
}

// taintedIn is like objectsIn for the tainted objects. Each address must contain one.
func taintedIn(state guard.State, addresses []address.Address) ([]string, error) {
	instances, err := objectsIn(state, addresses...)
	if err != nil {
		return nil, err
	}
	byAddress := state.Document.InstancesByAddress()
	isTainted := func(i statefile.Instance) bool { return i.Deposed == "" && i.Tainted() }
	instances = slices.DeleteFunc(instances, func(at string) bool { return !slices.ContainsFunc(byAddress[at], isTainted) })
	for _, a := range addresses {
		if !slices.ContainsFunc(instances, a.Contains) {
			return nil, fault.Invalid.Errorf("%s is not tainted: leave it out", a.Text)
		}
	}
	return instances, nil
}

// ReplaceProvider gives all resources of one provider to another. Both are full addresses.
func (c *Call) ReplaceProvider(ctx context.Context, from, to string) (Outcome, error) {
	return c.repair(ctx, func(_ Store, checked guard.Checked) (repair, error) {
		state := checked.State().Document
		change, err := providerChange(state.Providers(), from, to)
		r := repair{run: func() error { return c.Guard.Rewrite(ctx, checked, statefile.Edits{Provider: change}) }}
		for _, resource := range state.Resources {
			if resource.ProviderAddress() != change.From {
				continue
			}
			for _, instance := range resource.Instances {
				r.changes = append(r.changes, plan.ReplacingProvider(resource.Address(instance), change))
			}
		}
		return r, err
	})
}

// providerChange lets from also name the same provider in the other product's default registry.
func providerChange(inState []string, from, to string) (statefile.ProviderChange, error) {
	if twin := tfconfig.TwinProvider(from); !slices.Contains(inState, from) && slices.Contains(inState, twin) {
		from = twin
	}
	var err error
	switch {
	case from == tfconfig.BuiltinProvider || to == tfconfig.BuiltinProvider:
		err = fault.Invalid.Errorf("the built-in provider can neither be replaced nor take another's place")
	case !slices.Contains(inState, from):
		err = fault.Invalid.Errorf("nothing in the state has the provider %s: name one of its providers (%s)", from, cmp.Or(ledger.SomeOf(inState), "there is none"))
	case from == to:
		err = fault.Invalid.Errorf("both addresses stand for %s: name another provider to take its place", to)
	case tfconfig.IsLegacyProvider(to):
		err = fault.Invalid.Errorf("%s has no namespace: write NAMESPACE/TYPE or HOST/NAMESPACE/TYPE", to)
	}
	return statefile.ProviderChange{From: from, To: to}, err
}

// repair is a command that changes the state alone.
type repair struct {
	changes []exec.Change
	run     func() error
}

// repair makes up a plan that stands for the command, and has it approved and guarded like any other.
func (c *Call) repair(ctx context.Context, prepare func(Store, guard.Checked) (repair, error)) (Outcome, error) {
	setup, checked, err := c.open(ctx, worktree.OrEmpty)
	if err != nil {
		return Outcome{}, err
	}
	r, err := prepare(setup.Store, checked)
	if err != nil {
		return Outcome{}, err
	}
	saved := setup.Planner.Assume(checked.State(), nil)
	saved.Raw.Changes = r.changes
	saved.Versions = nil
	if err := checked.Allows(setup.Planner.Intent(saved)); err != nil {
		return Outcome{}, err
	}
	if err := setup.Planner.Describe(ctx, saved); err != nil {
		return Outcome{}, err
	}
	if err := c.approve(ctx, setup, saved); err != nil {
		return notApplied(saved), err
	}
	// No saved plan has Terraform notice a change of the state, so this comes after the approval.
	if err := checked.Confirm(ctx); err != nil {
		return Outcome{}, err
	}

	var commandErr error
	work := guard.Work{
		Intent:        setup.Planner.Intent(saved),
		OutputsDiffer: func(context.Context) bool { return false },
		Apply: func(*recording.Recorder) (guard.Ending, error) {
			commandErr = r.run()
			if commandErr != nil {
				return plan.EndingOf(commandErr), commandErr
			}
			return guard.Succeeded, c.Guard.TakeOver(ctx, checked)
		},
	}
	outcome, err := c.apply(ctx, setup, checked, saved, func(_, _ context.Context, _ *plan.Saved) (guard.Work, func(guard.Outcome), error) {
		return work, func(guard.Outcome) {}, nil
	})
	if commandErr == nil && checked.Unknown() != nil && fault.Of(err) == fault.OutcomeUnknown {
		c.Report.Warnf(ctx, "An outcome is still unknown", "%s", checked.Unknown().Problem)
		return outcome, nil
	}
	return outcome, err
}

// objectsIn returns the objects, other than deposed ones, that the addresses contain. Each must match something.
func objectsIn(state guard.State, addresses ...address.Address) (instances []string, err error) {
	all := state.Document.Addresses()
	for _, a := range addresses {
		if !slices.ContainsFunc(all, a.Contains) {
			return nil, fault.Invalid.Errorf("%s matches nothing in the state: check its address", a.Text)
		}
	}
	for _, object := range state.Objects {
		if !object.Deposed && slices.ContainsFunc(addresses, func(a address.Address) bool { return a.Contains(object.Address) }) {
			instances = append(instances, object.Address)
		}
	}
	return instances, nil
}
