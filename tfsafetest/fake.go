// Package tfsafetest helps to test programs that use tfsafe: a [Fake] engine for
// unit tests, and loopback servers for trying the real one offline.
package tfsafetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/outputs"
)

// Fake is a [tfsafe.Operator] that keeps deployments in memory and runs nothing.
// The zero value is ready, and is safe for concurrent use once its fields are set.
//
// Like the engine it creates once, updates when the inputs change, asks Approve,
// calls Checkpoint, emits events, honours the context, acceptances and MaxAge, and notices
// a lost state by the receipt. Unlike the engine:
//   - it reads no module, so it checks no variable, and Outputs and Resources say
//     what there is;
//   - any change of Source, Version, Files, the variables or Providers updates every resource, and a file
//     of variables counts by its path alone;
//   - plans have no attributes and no changes to outputs unless Plan adds some, and always a digest;
//   - a target brings no other resource with it, and only importing all of its objects ends an unknown outcome;
//   - it ignores the backend and the stash, so IDs never share a state;
//   - its receipts are of no use to an engine, and it redacts nothing, but flags an output that
//     holds a secret of the deployment's.
type Fake struct {
	// Outputs gives a deployment's outputs, as for [outputs.Of]. Nil means none.
	Outputs func(tfsafe.Deployment) map[string]any
	// Sensitive names the outputs to flag.
	Sensitive []string
	// Resources are what each deployment has. The default is one, at "fake.this".
	Resources []tfsafe.Resource
	// Plan, if set, gets the plan that the fake has made, and returns the one to use in its place.
	// Any changes will do, deletes and replacements included, and an apply carries them out.
	Plan func(tfsafe.Deployment, tfsafe.Plan) tfsafe.Plan
	// Versions, if set, gives the versions that a call would plan with, named as in [tfsafe.Result].
	// It can look at Upgrade and UpgradeProviders, and gets those last applied, which are nil at first.
	Versions func(d tfsafe.Deployment, applied map[string]string) map[string]string
	// Module is what Describe returns.
	Module tfsafe.Module
	// Revision is that of each Result with a plan.
	Revision string
	// Delay is how long each apply takes.
	Delay time.Duration
	// OnEvent is as in [tfsafe.Config].
	OnEvent func(context.Context, tfsafe.Event)

	mu      sync.Mutex
	calls   []Call
	objects map[string]*object
	tokens  int
}

var _ tfsafe.Operator = (*Fake)(nil)

// Call is a call that the fake has had.
type Call struct {
	// Method is its name, such as "Deploy".
	Method     string
	Deployment tfsafe.Deployment
}

// Calls returns all calls so far, in order.
func (f *Fake) Calls() []Call {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

// Drift deletes the resources of a deployment behind its back. Observe then
// reports that, and Deploy creates them again.
func (f *Fake) Drift(id string) {
	f.with(id, func(o *object) {
		o.tracked = slices.Clone(o.tracked)
		for i := range o.tracked {
			o.tracked[i].gone = true
		}
	})
}

// LoseState forgets a deployment's state, as if it had been deleted by hand.
func (f *Fake) LoseState(id string) {
	f.with(id, func(o *object) {
		o.exists, o.tracked, o.outputs, o.lineage, o.serial = false, nil, outputs.Set{}, "", 0
		o.versions = nil
	})
}

// Fail makes every call for id fail with err, until Fail is called with nil.
//
// A sentinel such as [tfsafe.ErrStateLocked] is dressed as the engine would: those
// of incidents become a [*tfsafe.IncidentError] that ends when its token is
// accepted, a lock has an ID that Unlock takes, and a refusal comes with a plan.
func (f *Fake) Fail(id string, err error) {
	f.with(id, func(o *object) {
		f.tokens++
		o.failure = f.dress(err, fmt.Sprint("fake-", f.tokens))
	})
}

// Deploy implements [tfsafe.Deployer].
func (f *Fake) Deploy(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
	return f.run(ctx, "Deploy", d, (*run).deploy)
}

// Observe implements [tfsafe.Deployer].
func (f *Fake) Observe(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
	return f.run(ctx, "Observe", d, (*run).observe)
}

// Destroy implements [tfsafe.Deployer].
func (f *Fake) Destroy(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
	return f.run(ctx, "Destroy", d, (*run).destroy)
}

// Describe is like [tfsafe.Engine.Describe], and returns f.Module.
func (f *Fake) Describe(ctx context.Context, d tfsafe.Deployment) (tfsafe.Module, error) {
	f.record("Describe", d)
	return f.Module, fault.Canceled.Wrap(ctx.Err())
}

// Unlock is like [tfsafe.Engine.Unlock], for a lock that Fail has set.
func (f *Fake) Unlock(_ context.Context, d tfsafe.Deployment, lockID string) (err error) {
	f.record("Unlock", d)
	f.with(d.ID, func(o *object) {
		switch lock, locked := errors.AsType[*exec.LockError](o.failure); {
		case locked && lock.ID == lockID:
			o.failure = nil
		case locked:
			err = o.failure
		}
	})
	return err
}

// Purge is like [tfsafe.Engine.Purge].
func (f *Fake) Purge(ctx context.Context, d tfsafe.Deployment) error {
	_, err := f.run(ctx, "Purge", d, func(r *run, _ context.Context) error {
		if r.exists {
			return fault.Invalid.Errorf("the state is not empty: destroy the deployment first")
		}
		f.with(d.ID, func(o *object) { o.listed = false })
		return nil
	})
	return err
}

// Delete is like [tfsafe.Engine.Delete]. It is recorded as the calls that it makes.
func (f *Fake) Delete(ctx context.Context, d tfsafe.Deployment, store func(ctx context.Context, receipt string) error) (tfsafe.Result, error) {
	result := tfsafe.Result{Receipt: d.Receipt}
	err := engine.Deletion{
		Destroy: func() (_ string, err error) {
			result, err = f.Destroy(ctx, d)
			return result.Receipt, err
		},
		Store: store,
		Purge: func(receipt string) error {
			d.Receipt = receipt
			return f.Purge(ctx, d)
		},
	}.Run(ctx, inputs.Deployment{Targets: d.Targets, Receipt: d.Receipt, Checkpoint: d.Checkpoint})
	return result, err
}

// Show is like [tfsafe.Engine.Show].
func (f *Fake) Show(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
	var owner string
	f.with(d.ID, func(o *object) { owner = o.otherOwner() })
	result, err := f.run(ctx, "Show", d, func(*run, context.Context) error { return nil })
	result.Owner = owner
	return result, err
}

// Validate is like [tfsafe.Engine.Validate], and finds every module valid.
func (f *Fake) Validate(ctx context.Context, d tfsafe.Deployment) ([]tfsafe.Diagnostic, error) {
	f.record("Validate", d)
	if d.Source == "" && d.Files == nil {
		return nil, fault.Invalid.Errorf("the deployment has no module: set Source or Files")
	}
	return nil, fault.Canceled.Wrap(ctx.Err())
}

// RemoveFromState is like [tfsafe.Engine.RemoveFromState].
func (f *Fake) RemoveFromState(ctx context.Context, d tfsafe.Deployment, addresses ...string) (tfsafe.Result, error) {
	return f.run(ctx, "RemoveFromState", d, func(r *run, ctx context.Context) error {
		return r.repair(ctx, addresses, func(instance string) tfsafe.Change { return tfsafe.Change{Address: instance, Action: exec.Forget} })
	})
}

// MoveInState is like [tfsafe.Engine.MoveInState].
func (f *Fake) MoveInState(ctx context.Context, d tfsafe.Deployment, from, to string) (tfsafe.Result, error) {
	return f.run(ctx, "MoveInState", d, func(r *run, ctx context.Context) error {
		source, sourceErr := address.Parse(from, d.ModuleName)
		destination, err := address.Parse(to, d.ModuleName)
		if err := cmp.Or(sourceErr, err); err != nil {
			return err
		}
		return r.repair(ctx, []string{from}, func(instance string) tfsafe.Change {
			return tfsafe.Change{Address: destination.Text + strings.TrimPrefix(instance, source.Text), MovedFrom: instance, Action: exec.Move}
		})
	})
}

// Untaint is like [tfsafe.Engine.Untaint], for those of Resources that are Tainted.
func (f *Fake) Untaint(ctx context.Context, d tfsafe.Deployment, addresses ...string) (tfsafe.Result, error) {
	return f.run(ctx, "Untaint", d, func(r *run, ctx context.Context) error { return r.untaint(ctx, addresses) })
}

// ReplaceProvider is like [tfsafe.Engine.ReplaceProvider], with Terraform's default registry.
func (f *Fake) ReplaceProvider(ctx context.Context, d tfsafe.Deployment, from, to string) (tfsafe.Result, error) {
	return f.run(ctx, "ReplaceProvider", d, func(r *run, ctx context.Context) error { return r.replaceProvider(ctx, from, to) })
}

// List is like [tfsafe.Engine.List].
func (f *Fake) List() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.objects)), func(id string) bool { return !f.objects[id].listed })
}

// Unsettled is like [tfsafe.Engine.Unsettled], for those that Fail has given a state that is not saved or an unknown outcome.
func (f *Fake) Unsettled() []string {
	listed := f.List()
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(listed, func(id string) bool {
		reason := fault.Of(f.objects[id].failure)
		return reason != fault.StateNotSaved && reason != fault.OutcomeUnknown
	})
}

// Forget is like [tfsafe.Engine.Forget], for a state that is in a backend.
func (f *Fake) Forget(ctx context.Context, d tfsafe.Deployment) error {
	f.record("Forget", d)
	f.with(d.ID, func(o *object) { o.listed, o.stored = false, ledger.LocalFacts{} })
	return fault.Canceled.Wrap(ctx.Err())
}

func (f *Fake) record(method string, d tfsafe.Deployment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, Call{method, d})
}

// object is one deployment. Its fields are guarded by the fake's mutex, and turn
// is held for a whole call.
type object struct {
	turn   chan struct{}
	exists bool
	// listed is set while the engine would have files for it.
	listed   bool
	tracked  []tracked
	outputs  outputs.Set
	versions map[string]string
	lineage  string
	serial   uint64
	stored   ledger.LocalFacts // as in the engine's directory
	failure  error
	// These are the last full plans of a Deploy and of an Observe that found nothing to do, for MaxAge.
	lastCheck, lastObserved check
}

type check struct {
	began time.Time
	// basis stands for the inputs and the state.
	basis string
}

func (f *Fake) with(id string, use func(*object)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.objects == nil {
		f.objects = map[string]*object{}
	}
	f.objects[id] = cmp.Or(f.objects[id], &object{turn: make(chan struct{}, 1)})
	use(f.objects[id])
}

func (f *Fake) resources() []tfsafe.Resource {
	if f.Resources == nil {
		return []tfsafe.Resource{{Address: "fake.this", Type: "fake", Provider: "example.com/tfsafe/fake"}}
	}
	return slices.Clone(f.Resources)
}
