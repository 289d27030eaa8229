package guard

import (
	"context"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// Move takes the state from one store to another, or goes on with such a move. It
// returns the destination's state.
func (g *Guard) Move(ctx context.Context, from, to Store) (Checked, error) {
	found, err := to.Read(ctx)
	if err != nil {
		return Checked{}, fmt.Errorf("the destination: %w", err)
	}
	source, err := g.closeSource(ctx, from, found)
	if err != nil {
		return Checked{}, err
	}
	if err := g.fillDestination(ctx, to, source); err != nil {
		return Checked{}, err
	}
	arrived, err := g.Check(ctx, to)
	if err != nil || source.HoldsOnlyOwner() {
		return arrived, err
	}
	return arrived, g.emptySource(ctx, from, source)
}

// closeSource returns the source's state, in which the note has replaced the owner
// unless there is nothing to move.
func (g *Guard) closeSource(ctx context.Context, from Store, destination State) (State, error) {
	note := g.ledger.MovedNote(destination.Backend)
	source, err := tornIsEmpty{from}.Read(ctx)
	if err == nil && source.Owner != note {
		var checked Checked
		checked, err = g.Check(ctx, from)
		source = checked.state
	}
	if err != nil {
		return State{}, err
	}
	step, err := g.ledger.NextMoveStep(source.Snapshot, destination.Snapshot)
	if err != nil || step != ledger.CloseSource {
		return source, err
	}
	return g.pushAndRead(ctx, from, source.next(note), source)
}

// fillDestination stores the source's content in the destination, unless that has it already.
func (g *Guard) fillDestination(ctx context.Context, to Store, source State) error {
	found, err := to.Read(ctx)
	if err != nil {
		return err
	}
	step, err := g.ledger.NextMoveStep(source.Snapshot, found.Snapshot)
	if err != nil || step != ledger.FillDestination {
		return err
	}
	source.Serial = max(source.Serial, found.Serial)
	_, err = g.pushAndRead(ctx, to, source.next(g.ledger.Owner()), found)
	return err
}

// emptySource leaves only the note in the source, unless that has changed since it was closed.
func (g *Guard) emptySource(ctx context.Context, from Store, closed State) error {
	now, err := from.Read(ctx)
	if err != nil {
		return err
	}
	if now.Owner != closed.Owner || !now.Same(closed.Snapshot) {
		g.Notify(ctx, "not emptying the old state, which has changed: it is the destination under another name, or is in use again")
		return nil
	}
	blank := State{Snapshot: ledger.Snapshot{Lineage: now.Lineage, Serial: now.Serial}}
	_, err = g.pushAndRead(ctx, from, blank.next(closed.Owner), now)
	return err
}

func (g *Guard) pushAndRead(ctx context.Context, store Store, next, over State) (State, error) {
	if err := store.Push(ctx, next, over); err != nil {
		return State{}, err
	}
	return g.readPushed(ctx, store, next)
}
