package ledger

import "github.com/tfsafe/tfsafe/internal/fault"

// MoveStep is the next thing to do in a move. The steps never leave two states that a
// deployment would accept: the source is closed before the destination is filled,
// and emptied only after that has been read back.
type MoveStep int

const (
	// CloseSource puts the [Ledger.MovedNote] in the place of the source's owner.
	CloseSource MoveStep = iota
	// FillDestination stores the source's content in the destination, under this deployment's name.
	FillDestination
	// EmptySource leaves nothing but the note in the source.
	EmptySource
	// Moved means that the source has nothing left to move.
	Moved
)

// NextMoveStep returns how a move between two states goes on, or why it cannot.
func (l Ledger) NextMoveStep(from, to Snapshot) (MoveStep, error) {
	closed := from.Owner == l.MovedNote(to.Backend)
	related := to.Lineage == from.Lineage
	destinationIsLater := related && to.Serial > from.Serial
	switch {
	case closed && from.HoldsOnlyOwner() && !related:
		return 0, fault.StateLost.Errorf("the state (lineage %s) was moved to this destination, and is gone from it: restore it there", from.Lineage)
	case to.moved() && destinationIsLater && !to.HoldsOnlyOwner() && !from.HoldsOnlyOwner():
		return 0, fault.StateOwned.Errorf("the destination holds a later version of this state (serial %d, against %d here), whose move "+
			"from there has begun: repeat that move", to.Serial, from.Serial)
	case to.Empty() && !destinationIsLater:
		// The destination has nothing to lose.
	case related && (to.moved() || from.moved() || to.SameObjects(from)):
		// The destination is a copy of this state, or one end of an earlier move of it.
	case related:
		return 0, fault.StateOwned.Errorf("the destination holds a copy of this state that tracks other objects (serial %d, against %d here): "+
			"remove the copy that is wrong", to.Serial, from.Serial)
	default:
		return 0, fault.StateOwned.Errorf("the destination holds an unrelated state (lineage %s): choose another, or remove that state", to.Lineage)
	}
	// A late repair can raise the serial of a closed source, so the receipt has to tell too.
	seen := l.Receipt.State
	arrivalWasSeen := seen.HasObjects && seen.Backend == to.Backend && seen.fits(to)
	switch {
	case from.HoldsOnlyOwner():
		return Moved, nil
	case !closed:
		return CloseSource, nil
	case (destinationIsLater || arrivalWasSeen) && !to.moved():
		return EmptySource, nil
	case seen.outdates(from):
		// A closed source has not been checked, and its copy would get a serial that hides the loss.
		return 0, fault.StateLost.Errorf("the state whose move has begun (serial %d) has been rolled back or replaced since serial %d was seen: "+
			"restore it, or deploy there and accept the token to go on without the move", from.Serial, seen.Serial)
	default:
		return FillDestination, nil
	}
}

// ResumingMove is for a source that has the note already. If that very state has passed a check, a token has put it
// to use again, and what the destination holds is not the work of the runs since.
func (l Ledger) ResumingMove(closed Snapshot) Ledger {
	seen := l.Receipt.State
	if seen.Backend == closed.Backend && seen.Lineage == closed.Lineage && seen.Serial == closed.Serial {
		l.Receipt = l.Receipt.allUnprovable()
	}
	return l
}

// outdates reports whether the closed source of a move tracks other objects than the seen state, and is no successor of it.
func (s SeenState) outdates(source Snapshot) bool {
	if !s.HasObjects {
		return len(source.Objects) > 0 && source.Lineage == s.Lineage && source.Serial < s.Serial
	}
	return !s.fits(source) && s.ObjectsDigest != source.objectsDigest()
}
