package gateway

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const whyNotBegun = "The apply is stopping."

// gate counts the changes and actions that a provider has in hand.
type gate struct {
	mu     sync.Mutex
	closed bool
	inside sync.WaitGroup
}

func (g *gate) enter() (admitted bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.inside.Add(1)
	}
	return !g.closed
}

func (g *gate) leave() { g.inside.Done() }

// close admits no more, and returns a context that ends once the last has left.
func (g *gate) close(ctx context.Context) (untilEmpty context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	untilEmpty, cancel := context.WithCancel(ctx)
	go func() {
		g.inside.Wait()
		cancel()
	}()
	return untilEmpty
}

// admit does not wait for Terraform's order to stop. Terraform answers an interrupt by saving
// the state first, and begins further changes for as long as that takes.
func (r *relay) admit() bool { return !r.Line.Log.Interrupted() && r.gate.enter() }

// change has the provider create, update or delete an object, unless the apply is stopping.
// If Terraform dies meanwhile, the provider gets the grace period to finish.
func (r *relay) change(terraform context.Context, p *upstream, request frame) (frame, error) {
	if !r.admit() {
		return refusal("The change was not begun", whyNotBegun), nil
	}
	defer r.gate.leave()
	defer context.AfterFunc(terraform, func() { r.stopWithin(r.Line.Grace) })()
	return p.invoke(context.WithoutCancel(terraform), r.methods.apply, request)
}

// act has the provider run an action, unless the apply is stopping.
func (r *relay) act(call grpc.ServerStream) error {
	if !r.admit() {
		return status.Error(codes.Aborted, whyNotBegun)
	}
	defer r.gate.leave()
	return r.forward(call, r.methods.act)
}

// stopWithin returns at once. It tells the provider to stop when that has nothing in hand, or
// else when the time is up. A provider that is told to stop reports what it has made so far.
func (r *relay) stopWithin(drain time.Duration) {
	untilEmpty := r.gate.close(r.life)
	go func() {
		r.Line.Log.AwaitDrain(untilEmpty, drain)
		if p := r.started(); p != nil {
			_, _ = p.invoke(r.life, r.methods.stop, nil) // Terraform ignores this call's errors too
		}
	}()
}
