// Package tfsafetest helps to test programs that use tfsafe: a [Fake] engine for
// unit tests, and loopback servers for trying the real one offline.
package tfsafetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/ledger"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/outputs"
)

// Fake is a [tfsafe.Deployer] that keeps deployments in memory and runs nothing.
// The zero value is ready, and is safe for concurrent use once its fields are set.
//
// Like the engine it creates once, updates when the inputs change, asks Approve,
// calls Checkpoint, emits events, honours the context and acceptances, and notices
// a lost state by the receipt. Unlike the engine:
//   - it reads no module, so it checks no variable, and Outputs and Resources say
//     what there is;
//   - any change of Source, Version, Vars or Providers updates every resource;
//   - plans have no attributes and no changes to outputs, and always a digest;
//   - it ignores the backend, so IDs never share a state;
//   - its receipts are of no use to an engine, and it redacts nothing.
type Fake struct {
	// Outputs gives a deployment's outputs, as for [outputs.Of]. Nil means none.
	Outputs func(tfsafe.Deployment) map[string]any
	// Sensitive names the outputs to flag.
	Sensitive []string
	// Resources are what each deployment has. The default is one, at "fake.this".
	Resources []tfsafe.Resource
	// Module is what Describe returns.
	Module tfsafe.Module
	// Delay is how long each apply takes.
	Delay time.Duration
	// OnEvent is as in [tfsafe.Config].
	OnEvent func(context.Context, tfsafe.Event)

	mu      sync.Mutex
	calls   []Call
	objects map[string]*object
	tokens  int
}

var _ tfsafe.Deployer = (*Fake)(nil)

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
func (f *Fake) Drift(id string) { f.with(id, func(o *object) { o.drifted = o.exists }) }

// LoseState forgets a deployment's state, as if it had been deleted by hand.
func (f *Fake) LoseState(id string) {
	f.with(id, func(o *object) {
		o.exists, o.drifted, o.outputs, o.lineage, o.serial = false, false, outputs.Set{}, "", 0
	})
}

// Fail makes every call for id fail with err, until Fail is called with nil.
//
// A sentinel such as [tfsafe.ErrStateLocked] is dressed as the engine would: those
// of incidents become a [*tfsafe.IncidentError] that ends when its token is
// accepted, and a lock has an ID that Unlock takes.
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
		return nil
	})
	return err
}

func (f *Fake) record(method string, d tfsafe.Deployment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, Call{method, d})
}

// object is one deployment. Its fields are guarded by the fake's mutex, and turn
// is held for a whole call.
type object struct {
	turn            chan struct{}
	exists, drifted bool
	inputs          string
	outputs         outputs.Set
	lineage         string
	serial          uint64
	stored          ledger.Record // as in the engine's directory
	failure         error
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
