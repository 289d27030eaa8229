package guard

import (
	"context"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// ReadAnothers returns a state that is another deployment's. For any other it returns nil, and
// Check is due. It recovers nothing, stores nothing, and leaves this deployment's ledger as it is.
func (g *Guard) ReadAnothers(ctx context.Context, store Store) (*State, error) {
	state, err := store.Read(ctx)
	if err != nil || !g.ledger.MayBeAnothers(state.Snapshot) {
		return nil, nil //nolint:nilerr // The check meets the same error, and may repair it.
	}
	theirs, found := g.anothersReceipt(ctx, store)
	if state.Owner == "" && !found {
		return nil, nil
	}
	passes := func(now State) bool { return theirs.VerifyForReader(now.Snapshot) == nil }
	if !passes(state) {
		if state, err = g.readUntil(ctx, store, passes); err != nil {
			return nil, err
		}
	}
	return &state, theirs.VerifyForReader(state.Snapshot)
}

// anothersReceipt returns the one beside the state. A reader's login need not reach that place.
func (g *Guard) anothersReceipt(ctx context.Context, store Store) (_ ledger.Receipt, found bool) {
	beside, err := store.Beside(ctx)
	if err != nil || beside.Receipt == nil {
		return ledger.Receipt{}, false
	}
	receipt, isAnothers, err := g.readBeside(ctx, beside.Receipt)
	if err != nil || !isAnothers {
		return ledger.Receipt{}, false
	}
	return receipt, true
}
