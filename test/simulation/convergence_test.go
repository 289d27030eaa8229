package simulation

import (
	"errors"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// maxRemedies is how often a person may have to step in before a machine's deploy succeeds.
const maxRemedies = 10

// requireConvergence ends each history. With no more faults, and a person who does
// what each error says, every machine gets the deployment right.
func (w *world) requireConvergence() {
	w.calm = true
	w.maxAge = 0
	for i := range w.machines {
		if w.machines[i].busy() {
			w.do(step{action: resume, machine: i})
		}
	}
	for i := range w.machines {
		w.converge(i)
		if w.keepsBeside() && w.backend().place.deniesWrites {
			// The person heeds the notice, too.
			w.changePlace(grantPlace)
			w.converge(i)
		}
		p := makePlan(w.configuration, w.backend().state())
		if !p.changesNothing() {
			w.violate("a deploy succeeded, and there is still work to do: %v", p.Changes)
		}
		w.requireNothingKept(i)
	}
}

func (w *world) converge(machine int) {
	m := &w.machines[machine]
	next := deploy
	hasTriedMove := false
	for range maxRemedies {
		mustStore := next == deploy && w.mustStoreRescued(m)
		w.do(step{action: next, machine: machine})
		err := w.lastError
		switch {
		case err == nil && next == deploy:
			return
		case err == nil:
			next = deploy
		case isDenial(err):
			w.changePlace(grantPlace)
		case mustStore && (fault.Of(err) == fault.StateNotSaved || errors.Is(err, statefile.ErrDamaged)):
			w.violate("a rescued state could not be stored, though nobody else has written: %v", err)
		case errors.Is(err, statefile.ErrDamaged):
			// The person restores the file from its backup.
			w.backends[0].torn = false
			w.backends[1].torn = false
		case fault.Of(err) == fault.StateLocked:
			w.requireLockToNeedAPerson(m)
			w.remedy(unlock)
		case fault.Of(err) == fault.BackendChanged && w.backend().state().isMoved() && !hasTriedMove:
			// The error says to repeat the move.
			next = move
			hasTriedMove = true
		case next == move && (isMoveRefusal(err) || fault.Of(err) == fault.BackendChanged):
			w.requireMoveToHaveBeenSpoilt(err)
			next = deploy
		default:
			w.remedy(accept)
		}
	}
	w.violate("no remedy got a machine past: %v", w.lastError)
}

// requireMoveToHaveBeenSpoilt holds for a move that has begun, and cannot be finished by calling it again.
func (w *world) requireMoveToHaveBeenSpoilt(err error) {
	if w.tamperedAt == 0 && w.acceptedStateAt == 0 && !w.excusesUnfinishedMove() {
		w.violate("a move cannot be finished, though nobody has touched either state: %v", err)
	}
}

// mustStoreRescued is invariant 8: the machine has a rescued state that overwrites nobody's changes.
func (w *world) mustStoreRescued(m *machine) bool {
	return m.rescued != nil && !m.rescuedCut && m.rescuedAfter == w.foreignWrites && !w.excusesRescued(m)
}

// requireNothingKept is the second half of invariant 10, and holds once a machine has converged.
func (w *world) requireNothingKept(machine int) {
	kept := slices.Concat(w.currentStash().names(), w.machines[machine].items.names())
	if len(kept) > 0 {
		w.violate("still kept: %s", kept)
	}
}
