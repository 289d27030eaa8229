package guard

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

var errOverlapped = fault.Failed.Errorf("another machine has been at work during this call: call again")

// ReceiptStash holds the stash's copies of the receipt. Each is written once under a new name, since a
// stash has no conditional write, and a paused call would otherwise overwrite what it has never read.
type ReceiptStash interface {
	GetReceipts(context.Context) (StashedReceipts, error)
	// ReplaceReceipts stores a receipt, and then deletes the old ones. It returns the new name.
	ReplaceReceipts(ctx context.Context, old StashedReceipts, with ledger.Receipt) (string, error)
}

// StashedReceipts maps names to receipts. There are several only after calls have overlapped or been cut off.
type StashedReceipts map[string]ledger.Receipt

// merged joins them all, in the order of their sequences.
func (s StashedReceipts) merged() ledger.Receipt {
	if len(s) == 0 {
		return ledger.Receipt{}
	}
	names := slices.Sorted(maps.Keys(s))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(s[a].Sequence, s[b].Sequence) })
	merged := s[names[0]]
	for _, name := range names[1:] {
		merged = merged.MergeOverlapping(s[name])
	}
	return merged
}

// StashReceipt gives the stash the receipt in place of those that it has grown from, if it has changed.
// What another machine has put there during this call stays, for the next call to merge.
func (g *Guard) StashReceipt(ctx context.Context) error {
	receipt := g.ledger.Receipt
	unchanged := len(g.Stashed) == 1 && g.Stashed.merged().Equal(receipt)
	if g.Receipts == nil || unchanged || receipt.Sequence == 0 {
		return nil
	}
	name, err := g.Receipts.ReplaceReceipts(ctx, g.Stashed, receipt)
	if err == nil {
		g.Stashed = StashedReceipts{name: receipt}
	}
	return err
}

// requireNoNewsOf fails if another machine has begun or settled that run during this call.
func (g *Guard) requireNoNewsOf(ctx context.Context, run string) error {
	own := g.ledger.Receipt
	if g.Receipts == nil || own.HasSettled(run) {
		return nil
	}
	stashed, err := g.Receipts.GetReceipts(ctx)
	if err != nil {
		return err
	}
	latest := stashed.merged()
	atOutset := g.Stashed.merged()
	begunElsewhere := latest.Knows(run) && !own.Knows(run) && !atOutset.Knows(run)
	settledElsewhere := latest.HasSettled(run) && !atOutset.HasSettled(run)
	unsettled, _ := g.ledger.UnsettledRun(run)
	if begunElsewhere || settledElsewhere || latest.HasForgotten(unsettled) {
		return errOverlapped
	}
	return nil
}

// Purge deletes the recordings and empties the stash, to which this call then gives nothing more.
func (g *Guard) Purge(ctx context.Context) error {
	g.Receipts = nil
	g.dropInherited(ctx)
	if err := g.Recordings.Purge(ctx); err != nil || g.beside == nil {
		return err
	}
	return g.deleteBeside(ctx, g.beside)
}
