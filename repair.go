package tfsafe

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/watch"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
)

// RemoveFromState drops resources or modules from the state, and leaves their objects. A
// resource that the module still has is then created again by the next Deploy.
//
// Like a Deploy it checks the state, asks Approve and calls Checkpoint. An unknown outcome
// does not stand in its way.
func (e *Engine) RemoveFromState(ctx context.Context, d Deployment, addresses ...string) (Result, error) {
	return e.do(ctx, d, engine.Maintaining, func(c *call, ctx context.Context) (Result, error) {
		parsed, err := inputs.Arguments(addresses, d.ModuleName, c.report.secrets)
		if err != nil {
			return Result{}, err
		} else if len(parsed) == 0 {
			return Result{}, fault.Invalid.Errorf("name at least one address to remove from the state")
		}
		return c.repair(ctx, repair{
			of:     parsed,
			change: func(instance string) Change { return Change{Address: instance, Action: exec.Forget} },
			run: func(workdir *exec.Workdir, backup string) error {
				return workdir.RemoveFromState(ctx, backup, address.Texts(parsed)...)
			},
		})
	})
}

// MoveInState gives a resource or module another address in the state. Otherwise it is
// like [Engine.RemoveFromState].
func (e *Engine) MoveInState(ctx context.Context, d Deployment, from, to string) (Result, error) {
	return e.do(ctx, d, engine.Maintaining, func(c *call, ctx context.Context) (Result, error) {
		parsed, err := inputs.Arguments([]string{from, to}, d.ModuleName, c.report.secrets)
		if err != nil {
			return Result{}, err
		}
		from, to := parsed[0], parsed[1]
		if (from.Resource == "") != (to.Resource == "") {
			return Result{}, fault.Invalid.Errorf("cannot move %s to %s: name two resources, or two modules", from.Text, to.Text)
		}
		return c.repair(ctx, repair{
			of: parsed[:1],
			change: func(instance string) Change {
				return Change{Address: to.Text + strings.TrimPrefix(instance, from.Text), MovedFrom: instance, Action: exec.Move}
			},
			run: func(workdir *exec.Workdir, backup string) error {
				return workdir.MoveInState(ctx, backup, from.Text, to.Text)
			},
		})
	})
}

// repair is a command that changes the state alone.
type repair struct {
	of []address.Address
	// change says what it does to each instance that one of those contains.
	change func(instance string) Change
	run    func(workdir *exec.Workdir, backup string) error
}

func (r repair) changes(state guard.State) (changes []Change, err error) {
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

func (c *call) repair(ctx context.Context, r repair) (Result, error) {
	store, checked, err := c.openChecked(ctx, opening{orEmptyModule: true})
	if err != nil && checked.Unknown() == nil {
		return Result{}, err
	}
	planned := &savedPlan{call: c, from: basis{store: store, state: checked.State().Snapshot}, raw: &exec.Plan{}, isRepair: true}
	if planned.raw.Changes, err = r.changes(checked.State()); err != nil {
		return Result{}, err
	}
	if err := errors.Join(checked.Allows(planned.forLedger()), planned.describe(ctx)); err != nil {
		return Result{}, err
	}
	if err := c.approve(ctx, store, planned); err != nil {
		return unpublished(checked.State(), planned.public()), err
	}
	if err := checked.Confirm(ctx); err != nil {
		return Result{}, err
	}
	var runErr error
	result, err := c.apply(ctx, store, checked, planned, watch.Watch{}, func() ([]Diagnostic, error) {
		var workdir *exec.Workdir
		if workdir, runErr = store.ForWriting(ctx); runErr == nil {
			runErr = r.run(workdir, store.BackupFile())
		}
		return nil, runErr
	})
	if runErr == nil && checked.Unknown() != nil && fault.Of(err) == fault.OutcomeUnknown {
		c.report.Warn(ctx, Diagnostic{Warning: true, Summary: "An outcome is still unknown", Detail: checked.Unknown().Problem})
		return result, nil
	}
	return result, err
}
