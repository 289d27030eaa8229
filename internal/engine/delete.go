package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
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
	switch {
	case err == nil:
		return steps.Purge(receipt)
	case mayBeDeleted(d, err):
		return fmt.Errorf("%w. Your receipt knows of no object: if it is the latest, and the source is gone for good, call Purge in place of Delete", err)
	default:
		return err
	}
}

// mayBeDeleted reports whether a Destroy has perhaps failed only because an earlier Delete has removed the copy
// of a module that alone says where the state is. A receipt can be stale, so that is for the caller to decide.
func mayBeDeleted(d inputs.Deployment, err error) bool {
	receipt, decodeErr := ledger.Decode(d.Receipt, d.ID)
	isEmptied := decodeErr == nil && len(receipt.Settled) > 0 && len(receipt.Runs) == 0 && !receipt.State.HasObjects
	return isEmptied && (fault.Of(err) == fault.DownloadFailed || fault.Of(err) == fault.Invalid && d.Backend.Type == "")
}
