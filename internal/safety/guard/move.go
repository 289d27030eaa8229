package guard

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// Move takes the state from one store to another, or goes on with such a move. It
// returns the destination's state.
func (g *Guard) Move(ctx context.Context, from, to Store) (Checked, error) {
	arrived, err := g.tryMove(ctx, from, to)
	// A refusal is terminal, so it must not rest on one stale read.
	for _, pause := range rereads {
		if !isRefusal(err) {
			break
		}
		g.Pause(ctx, pause)
		arrived, err = g.tryMove(ctx, from, to)
	}
	return arrived, err
}

// isRefusal reports whether the error is one of [ledger.Ledger.NextMoveStep]. An incident
// can have the same reason, but its state has been read again already.
func isRefusal(err error) bool {
	_, isIncident := errors.AsType[*ledger.Incident](err)
	return !isIncident && (errors.Is(err, fault.StateOwned) || errors.Is(err, fault.StateLost))
}

// tryMove goes through the steps that are left, once.
func (g *Guard) tryMove(ctx context.Context, from, to Store) (Checked, error) {
	found, err := to.Read(ctx)
	if err != nil {
		return Checked{}, fmt.Errorf("the destination: %w", err)
	}
	source, err := g.closeSource(ctx, from, found)
	if err != nil {
		return Checked{}, err
	}
	atSource := g.Stashed.merged()
	if err := g.fillDestination(ctx, from, to, source); err != nil {
		return Checked{}, err
	}
	arrived, err := g.Check(ctx, lockedWithSource{Store: to, source: from})
	if err == nil && !source.HoldsOnlyOwner() {
		err = g.emptySource(ctx, from, source)
	}
	if err != nil {
		return arrived, err
	}
	return arrived, g.takeReceiptAlong(ctx, from, atSource)
}

// lockedWithSource is the destination of a move. An apply that is not settled may be at work on either end.
type lockedWithSource struct {
	Store
	source Store
}

func (s lockedWithSource) Holder(ctx context.Context) error {
	if err := s.source.Holder(ctx); err != nil {
		return err
	}
	return s.Store.Holder(ctx)
}

// closeSource returns the source's state, in which the note has replaced the owner
// unless there is nothing to move.
func (g *Guard) closeSource(ctx context.Context, from Store, destination State) (State, error) {
	note := g.ledger.MovedNote(destination.Backend)
	source, err := g.readSource(ctx, from, note)
	if err != nil {
		return State{}, err
	}
	if source.Owner == note {
		g.ledger = g.ledger.ResumingMove(source.Snapshot)
	}
	step, err := g.ledger.NextMoveStep(source.Snapshot, destination.Snapshot)
	if err != nil || step != ledger.CloseSource {
		return source, err
	}
	return g.pushAndRead(ctx, from, source.next(note), source)
}

// readSource returns the source's state, which has either passed its check or has the note.
func (g *Guard) readSource(ctx context.Context, from Store, note string) (State, error) {
	source, err := g.readLatestIfClosed(ctx, tornIsEmpty{from}, note)
	if err != nil {
		return source, err
	}
	if source.Owner == note {
		return source, g.joinBeside(ctx, from)
	}
	watched := &lastRead{Store: from, state: source}
	checked, err := g.Check(ctx, watched)
	switch {
	case watched.state.Precedes(source.Snapshot):
		// A state that holds nothing ends the move with no write, so nothing else would show that it is stale.
		return State{}, fault.BackendUnreachable.Errorf("the backend has answered with an older state than it did before: call again")
	case fault.Of(err) == fault.BackendChanged && watched.state.Owner == note:
		// The first read was stale, and the check has met the note of this very move.
		return watched.state, nil
	default:
		return checked.state, err
	}
}

// lastRead is a store that keeps the state that it has returned last.
type lastRead struct {
	Store
	state State
}

func (s *lastRead) Read(ctx context.Context) (State, error) {
	state, err := s.Store.Read(ctx)
	if err == nil {
		s.state = state
	}
	return state, err
}

// readLatestIfClosed reads a source that has the note again, since that skips the check. The
// answer may be stale, and the source in use again.
func (g *Guard) readLatestIfClosed(ctx context.Context, from Store, note string) (State, error) {
	latest, err := from.Read(ctx)
	for _, pause := range rereads {
		if err != nil || latest.Owner != note {
			break
		}
		g.Pause(ctx, pause)
		var again State
		again, err = from.Read(ctx)
		if latest.Precedes(again.Snapshot) {
			latest = again
		}
	}
	return latest, err
}

// fillDestination stores the source's content in the destination, unless that has it already.
func (g *Guard) fillDestination(ctx context.Context, from, to Store, source State) error {
	found, err := to.Read(ctx)
	if err != nil {
		return err
	}
	step, err := g.ledger.NextMoveStep(source.Snapshot, found.Snapshot)
	if err != nil || step != ledger.FillDestination {
		return err
	}
	if found.Serial > source.Serial {
		// Other calls may have finished this move and moved the state back, which has made the source live again.
		if err := confirmClosed(ctx, from, source); err != nil {
			return err
		}
	}
	source.Serial = max(source.Serial, found.Serial)
	_, err = g.pushAndRead(ctx, to, source.next(g.ledger.Owner()), found)
	return err
}

// confirmClosed fails if the source is no longer as it was when it was closed.
func confirmClosed(ctx context.Context, from Store, closed State) error {
	now, err := from.Read(ctx)
	if err == nil && !now.Same(closed.Snapshot) {
		return fault.Failed.Errorf("the state has changed during the move: call again")
	}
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
