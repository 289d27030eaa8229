package guard

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// checkInheriting is the check of a caller who keeps the receipt. Until now that may have been kept
// beside the state, if the caller has none yet or the state's mark says so.
func (g *Guard) checkInheriting(ctx context.Context, store Store) (Checked, error) {
	if g.ledger.Receipt.Sequence == 0 {
		g.inherit(ctx, store)
		return g.check(ctx, store)
	}
	checked, err := g.check(ctx, store)
	if document := checked.state.Document; document == nil || !document.Mark.Beside || g.inherited != nil {
		return checked, err
	}
	g.inherit(ctx, store)
	return g.check(ctx, store)
}

// inherit learns what a receipt beside the state says. Such a caller may have chosen to do without
// that place because it does not work, so no failure stops the call.
func (g *Guard) inherit(ctx context.Context, store Store) {
	beside, err := store.Beside(ctx)
	if err != nil || beside.Receipt == nil {
		return
	}
	found, isAnothers, err := g.readBeside(ctx, beside.Receipt)
	if err != nil || found.Sequence == 0 {
		return
	}
	if isAnothers {
		state, err := store.Read(ctx)
		if err != nil || errors.Is(g.Inspect(state), fault.StateOwned) {
			return
		}
	}
	g.ledger = g.ledger.JoinBeside(g.given, found)
	g.inherited = beside.Receipt
}

// dropInherited follows the storing of the caller's own receipt. The one beside the state would go out of date.
func (g *Guard) dropInherited(ctx context.Context) {
	if g.inherited == nil {
		return
	}
	if err := g.deleteBeside(ctx, g.inherited); err != nil {
		g.Notify(ctx, fmt.Sprint("the receipt beside the state stays, and goes out of date: ", err))
	}
	g.inherited = nil
}
