package engine

import (
	"context"
	"errors"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/fault"
)

// Deletion is the steps that leave nothing of a deployment. The fake takes them in the same order.
type Deletion struct {
	// Destroy returns the receipt whatever the error is.
	Destroy func() (receipt string, err error)
	// Store is the caller's, and can be nil.
	Store func(ctx context.Context, receipt string) error
	Purge func(receipt string) error
}

// Run purges only once the caller has the receipt of the empty state. To an earlier one, a purged state is a lost one.
func (steps Deletion) Run(ctx context.Context, d inputs.Deployment) error {
	if len(d.Targets) > 0 {
		return fault.Invalid.Errorf("Delete is for a whole deployment: leave out Targets, or call Destroy")
	}
	if steps.Store == nil && (d.Receipt != "" || d.Checkpoint != nil) {
		return fault.Invalid.Errorf("the receipt that you keep would take the purged state for a lost one: give Delete a function that stores the next")
	}
	receipt, err := steps.Destroy()
	if steps.Store != nil && receipt != "" {
		if storeErr := steps.Store(context.WithoutCancel(ctx), receipt); storeErr != nil {
			return errors.Join(err, fault.Failed.Errorf("nothing was purged, since the receipt could not be stored: %w", storeErr))
		}
	}
	if err != nil {
		return err
	}
	return steps.Purge(receipt)
}
