package ledger

import (
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// isAway reports whether the run may have made objects, and now may be another state than its own. They are
// not stored there. If the last state had objects, its check tells. A first apply has only its backend to go by.
func (l Ledger) isAway(runID string, now Snapshot) bool {
	run, _ := l.Receipt.run(runID)
	elsewhere := run.Start.Backend != "" && run.Start.Backend != now.Backend
	sameLineage := now.Lineage != "" && now.Lineage == run.Start.Lineage
	// Such a state may be where a move has taken the run's. If not, its check finds the run unprovable.
	hasOwnObjects := len(now.Objects) > 0 && now.Owner == l.Owner()
	return elsewhere && !sameLineage && !hasOwnObjects && !l.Receipt.State.HasObjects && len(run.realAddresses()) > 0
}

// VerifyHome is for a call that has objects of the run to store. If it is the first under new settings, it
// stops before the receipt takes those for good, unless the caller has chosen to have the objects stored there.
func (l Ledger) VerifyHome(runID string, now Snapshot) (Ledger, Verdict) {
	isFirstHere := l.Receipt.State.Backend != now.Backend
	if !l.isAway(runID, now) || !isFirstHere || l.isAnothers(now) {
		return l, Verdict{}
	}
	run, _ := l.Receipt.run(runID)
	addresses := run.realAddresses()
	slices.Sort(addresses)
	verdict := l.judge(Verdict{}, &Incident{
		Reason:    fault.BackendChanged,
		Addresses: addresses,
		Token:     l.stateToken("start-over", now, runID),
		Problem:   "the backend or workspace has changed since an apply whose state was not stored",
		Remedy:    "Change it back to have that state recovered there, or have it recovered here",
	})
	if verdict.Incident != nil {
		l.StateIncidentOpen = true
		return l, verdict
	}
	l.Receipt = l.Receipt.atHomeIn(now.Backend)
	return l, verdict
}

// atHomeIn notes that a person has chosen that backend for the unsettled runs.
func (r Receipt) atHomeIn(backend string) Receipt {
	for _, run := range r.Runs {
		run.Start.Backend = backend
		r = r.with(run)
	}
	return r
}
