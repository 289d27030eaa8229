package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
)

// RemoveFromState waits for the deployment's turn, and runs [Call.RemoveFromState].
func (e *Engine) RemoveFromState(ctx context.Context, request Request, addresses []string) (Result, error) {
	return e.call(ctx, request, once(func(t *turn, ctx context.Context) (Outcome, error) { return t.RemoveFromState(ctx, addresses) }))
}

// MoveInState waits for the deployment's turn, and runs [Call.MoveInState].
func (e *Engine) MoveInState(ctx context.Context, request Request, from, to string) (Result, error) {
	return e.call(ctx, request, once(func(t *turn, ctx context.Context) (Outcome, error) { return t.MoveInState(ctx, from, to) }))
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
	return c.repair(ctx, repair{
		of:     parsed,
		change: func(instance string) exec.Change { return exec.Change{Address: instance, Action: exec.Forget} },
		run:    func(store Store) error { return store.Forget(ctx, address.Texts(parsed)...) },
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
	return c.repair(ctx, repair{
		of: []address.Address{from},
		change: func(instance string) exec.Change {
			return exec.Change{Address: to.Text + strings.TrimPrefix(instance, from.Text), MovedFrom: instance, Action: exec.Move}
		},
		run: func(store Store) error { return store.Rename(ctx, from.Text, to.Text) },
	})
}

// repair is a command that changes the state alone.
type repair struct {
	of []address.Address
	// change says what it does to each instance that one of those addresses contains.
	change func(instance string) exec.Change
	run    func(Store) error
}

// repair makes up a plan that stands for the command, and has it approved and guarded like any other.
func (c *Call) repair(ctx context.Context, r repair) (Outcome, error) {
	setup, checked, err := c.open(ctx, worktree.OrEmpty)
	if err != nil {
		return Outcome{}, err
	}
	saved := setup.Planner.Assume(checked.State(), nil)
	if saved.Raw.Changes, err = r.changes(checked.State()); err != nil {
		return Outcome{}, err
	}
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
			commandErr = r.run(setup.Store)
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

func (r repair) changes(state guard.State) (changes []exec.Change, err error) {
	all := state.Document.Addresses()
	for _, a := range r.of {
		if !slices.ContainsFunc(all, a.Contains) {
			return nil, fault.Invalid.Errorf("%s matches nothing in the state: check its address", a.Text)
		}
	}
	for _, object := range state.Objects {
		if !object.Deposed && slices.ContainsFunc(r.of, func(a address.Address) bool { return a.Contains(object.Address) }) {
			changes = append(changes, r.change(object.Address))
		}
	}
	for _, change := range changes {
		if change.Action == exec.Move && slices.Contains(all, change.Address) {
			return nil, fault.Invalid.Errorf("%s is in the state already: move or remove it first", change.Address)
		}
	}
	return changes, nil
}
