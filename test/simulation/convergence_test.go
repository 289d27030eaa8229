package simulation

import (
	"errors"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// maxRemedies is how often a person may have to step in before a machine's deploy succeeds.
const maxRemedies = 8

// requireConvergence ends each history. With no more faults, and a person who does
// what each error says, every machine gets the deployment right.
func (w *world) requireConvergence() {
	w.calm = true
	for i := range w.machines {
		if w.machines[i].busy() {
			w.do(step{action: resume, machine: i})
		}
	}
	for i := range w.machines {
		w.converge(i)
		p := w.plan(w.backend().state(), false)
		if !p.changesNothing() {
			w.violate("a deploy succeeded, and there is still work to do: %v", p.Changes)
		}
		w.requireNothingKept(i)
	}
}

func (w *world) converge(machine int) {
	m := &w.machines[machine]
	for range maxRemedies {
		mustStore := w.mustStoreRescued(m)
		w.do(step{action: deploy, machine: machine})
		err := w.lastError
		switch {
		case err == nil:
			return
		case mustStore && (fault.Of(err) == fault.StateNotSaved || errors.Is(err, statefile.ErrDamaged)):
			w.violate("a rescued state could not be stored, though nobody else has written: %v", err)
		case errors.Is(err, statefile.ErrDamaged):
			// The person restores the file from its backup.
			w.backend().torn = false
		case fault.Of(err) == fault.StateLocked:
			w.requireLockToNeedAPerson(m)
			w.remedy(unlock)
		default:
			w.remedy(accept)
		}
	}
	w.violate("no remedy got a machine past: %v", w.lastError)
}

// mustStoreRescued is invariant 8: the machine has a rescued state that overwrites nobody's changes.
func (w *world) mustStoreRescued(m *machine) bool {
	return m.rescued != nil && !m.rescuedCut && m.rescuedAfter == w.foreignWrites && !w.excusesRescued(m)
}

// requireNothingKept is the second half of invariant 10, and holds once a machine has converged.
func (w *world) requireNothingKept(machine int) {
	kept := slices.Concat(w.stash.names(), w.machines[machine].items.names())
	if len(kept) > 0 {
		w.violate("still kept: %s", kept)
	}
}
