package guard

import (
	"context"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// ReceiptStash is the stash's copy of the receipt.
type ReceiptStash interface {
	// GetReceipt returns a blank receipt if there is none.
	GetReceipt(context.Context) (ledger.Receipt, error)
	PutReceipt(context.Context, ledger.Receipt) error
}

// StashReceipt gives the stash the receipt, if that has changed. It keeps what another
// machine has put there during this call.
func (g *Guard) StashReceipt(ctx context.Context) error {
	if g.Receipts == nil || g.Stashed.Equal(g.ledger.Receipt) {
		return nil
	}
	latest, err := g.Receipts.GetReceipt(ctx)
	if err != nil {
		return err
	}
	next := g.ledger.Receipt
	if !latest.Equal(g.Stashed) {
		next = latest.Merge(next)
	}
	if err := g.Receipts.PutReceipt(ctx, next); err != nil {
		return err
	}
	g.Stashed = g.ledger.Receipt
	return nil
}

// requireNoNewsOf fails if another machine has begun or settled that run during this call.
func (g *Guard) requireNoNewsOf(ctx context.Context, run string) error {
	own := g.ledger.Receipt
	if g.Receipts == nil || own.HasSettled(run) {
		return nil
	}
	latest, err := g.Receipts.GetReceipt(ctx)
	if err != nil {
		return err
	}
	begunElsewhere := latest.Knows(run) && !own.Knows(run)
	if begunElsewhere || latest.HasSettled(run) {
		return fault.Failed.Errorf("another machine has been at work during this call: call again")
	}
	return nil
}

// Purge deletes the recordings and empties the stash, to which this call then gives nothing more.
func (g *Guard) Purge(ctx context.Context) error {
	g.Receipts = nil
	return g.Recordings.Purge(ctx)
}
