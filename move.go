package tfsafe

import (
	"context"
	"fmt"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/engine"
)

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
	return e.do(ctx, d, engine.Maintaining, func(c *call, ctx context.Context) (Result, error) {
		stores, err := c.prepare(ctx, opening{})
		if err != nil {
			return Result{}, err
		}
		destination, err := stores.Open(ctx, to.Backend, to.Workspace)
		if err != nil {
			return Result{}, fmt.Errorf("the destination: %w", err)
		}
		source, err := stores.Open(ctx, d.Backend, d.Workspace)
		if err != nil {
			return Result{}, err
		}
		moved, err := c.guard.Move(ctx, source, destination)
		if err != nil {
			return Result{}, err
		}
		return c.publish(moved.State(), nil)
	})
}
