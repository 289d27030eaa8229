package tfsafe

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/fault"
)

// Show checks the state, and returns its outputs and resources. It makes no plan, and
// installs and starts no provider. Beside an unknown outcome it still returns them.
func (e *Engine) Show(ctx context.Context, d Deployment) (Result, error) {
	return e.do(ctx, d, engine.Maintaining, func(c *call, ctx context.Context) (Result, error) {
		store, err := c.open(ctx, opening{orEmptyModule: true})
		if err != nil {
			return Result{}, err
		}
		checked, err := c.check(ctx, store)
		if err != nil && checked.Unknown() == nil {
			return Result{}, err
		}
		result, publishErr := c.publish(checked.State(), nil)
		return result, errors.Join(err, publishErr)
	})
}

// List returns the IDs of the deployments that have files in Dir, sorted.
func (e *Engine) List() []string { return slices.Sorted(slices.Values(rundir.IDs(e.runsDir()))) }

func (e *Engine) runsDir() string { return filepath.Join(e.config.Dir, "runs") }

// Forget removes a deployment's files from Dir, and leaves its state and its objects. It reads
// only the ID and the Receipt. It refuses while those files hold the only state, or name
// creates that may have happened and that the Receipt does not.
func (e *Engine) Forget(ctx context.Context, d Deployment) error {
	_, err := e.do(ctx, Deployment{ID: d.ID, Receipt: d.Receipt}, engine.Maintaining, func(c *call, _ context.Context) (Result, error) {
		if err := statestore.RequireNoObjectsUnder(c.dir.LocalStates(), ""); err != nil {
			return Result{}, err
		}
		if _, err := c.dir.Journal(); err != nil { // which rescues any state that the backend refused
			return Result{}, err
		}
		if path := c.dir.Rescued(); path != "" {
			return Result{}, fault.Invalid.Errorf("%s is the only current state: observe the deployment first, which stores it", path)
		}
		if !c.guard.CallerKnowsAllRuns() {
			return Result{}, fault.Invalid.Errorf("only these files know of an apply that is not settled: observe the deployment first, " +
				"and pass the receipt that this returns")
		}
		return Result{}, c.removeFiles()
	})
	return err
}
