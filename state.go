package tfsafe

import (
	"context"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/engine"
)

// Show checks the state, and returns its outputs and resources. It makes no plan, and
// installs and starts no provider. Beside an unknown outcome it still returns them.
//
// It also reads a state that another ID owns, and sets [Result.Owner]. It then recovers and
// stores nothing, and leaves the receipts of both deployments as they are.
func (e *Engine) Show(ctx context.Context, d Deployment) (Result, error) {
	return newResult(e.inner.Show(ctx, d.request()))
}

// RemoveFromState drops resources or modules from the state, and leaves their objects. A
// resource that the module still has is then created again by the next Deploy.
//
// Like a Deploy it checks the state, asks Approve and calls Checkpoint. An unknown outcome
// does not stand in its way.
func (e *Engine) RemoveFromState(ctx context.Context, d Deployment, addresses ...string) (Result, error) {
	return newResult(e.inner.RemoveFromState(ctx, d.request(), addresses))
}

// MoveInState gives a resource or module another address in the state. Otherwise it is
// like [Engine.RemoveFromState].
func (e *Engine) MoveInState(ctx context.Context, d Deployment, from, to string) (Result, error) {
	return newResult(e.inner.MoveInState(ctx, d.request(), from, to))
}

// Untaint keeps the tainted objects at these addresses from being replaced. Otherwise it is like
// [Engine.RemoveFromState], and its plan has an update with the reason "untaint" for each.
func (e *Engine) Untaint(ctx context.Context, d Deployment, addresses ...string) (Result, error) {
	return newResult(e.inner.Untaint(ctx, d.request(), addresses))
}

// ReplaceProvider gives the resources of one provider to another in the state, as after a move to
// another registry or namespace. Later plans keep to the version that the old one had. Otherwise it
// is like [Engine.RemoveFromState], and its plan has updates with the reason "replace_provider".
func (e *Engine) ReplaceProvider(ctx context.Context, d Deployment, from, to string) (Result, error) {
	return newResult(e.inner.ReplaceProvider(ctx, d.request(), from, to))
}

// Destination is where [Engine.Move] puts a state. Its fields mean what those of a
// [Deployment] do.
type Destination struct {
	Backend   backend.Config
	Workspace string
}

// Move takes the state from where the deployment says it is to a destination that
// holds no other. Later calls must name that destination, and pass the Result's
// Receipt. If Move fails, nothing is lost: call it again.
//
// The old place is left with no resources, and a note that makes each call aimed at
// it fail with [ErrBackendChanged], even one without a receipt. So Move must be able
// to write to both.
func (e *Engine) Move(ctx context.Context, d Deployment, to Destination) (Result, error) {
	return newResult(e.inner.Move(ctx, d.request(), engine.Destination(to)))
}

// Unlock frees the state's lock if, when it looks, that lock has the given ID. Call
// it only once the run that took the lock is dead. By itself tfsafe frees only
// a lock that it has noted as its own apply's, once it has proof of that apply's end.
//
// A state that is not locked is no error. A lock with another ID stays, and the
// error is [ErrStateLocked] with an [exec.LockError] that describes it; so the empty
// ID only asks who holds the lock. The ID "unknown" fits a lock whose backend does
// not reveal its ID.
func (e *Engine) Unlock(ctx context.Context, d Deployment, lockID string) error {
	return e.inner.Unlock(ctx, d.request(), lockID)
}

// Probe reports what the deployment's backend can do. It takes no lock and changes
// no state, though some backends create an empty record when they are first read.
// A backend that cannot be reached, or refuses the login, is an error.
//
// Locking is only inferred from the settings: see [Engine.ProbeLocking].
func (e *Engine) Probe(ctx context.Context, d Deployment) (backend.Capabilities, error) {
	return e.inner.Probe(ctx, d.request(), false)
}

// ProbeLocking is like Probe, and also tries whether locks exclude: it holds the
// state's lock for a moment, and asks for it a second time. A run that starts in
// that moment finds the state locked. It needs the variables and providers that a
// plan needs, but touches no resource and writes no state.
func (e *Engine) ProbeLocking(ctx context.Context, d Deployment) (backend.Capabilities, error) {
	return e.inner.Probe(ctx, d.request(), true)
}
