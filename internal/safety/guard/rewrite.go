package guard

import (
	"context"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Rewrite is the work of a repair that makes its edits in one write. The backend refuses that
// write if the checked state has been changed since.
func (g *Guard) Rewrite(ctx context.Context, checked Checked, edits statefile.Edits) error {
	edited, err := checked.store.With(checked.state, edits)
	if err != nil {
		return err
	}
	if _, err := g.pushAndRead(ctx, checked.store, edited.next(checked.state.Owner), checked.state); err != nil {
		return err
	}
	receipt := g.ledger.Receipt
	return g.commit(g.ledger.Pin(edits.Provider.Versions(receipt.Providers), receipt.Place))
}
