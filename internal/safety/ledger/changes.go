package ledger

import (
	"slices"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// RecordedChange is an update or a delete that a provider has carried out.
type RecordedChange struct {
	// These describe the object in the state that the plan starts from.
	Address        string
	Deposed        bool
	OldFingerprint string
	OldAttributes  string
	// Updated is the object as it is now, or nil if it has been deleted.
	Updated *statefile.Object
}

// RecoveredChange is an object that leaves the state, or whose updated form takes its place.
type RecoveredChange struct {
	Old     statefile.Object
	Updated bool
}

// RecoverChanges returns the updates and deletes that can be made in the state base along with the
// recoveries, which Recover has returned for the same arguments.
//
// One that is left out does no harm, since the next plan reads the object. But the entry of a deleted
// object must never stand beside one that is recovered or imported, which may have taken its name.
func (l Ledger) RecoverChanges(recorded RecordedRun, base, now Snapshot, recoveries []Recovery) (Ledger, []RecoveredChange) {
	_, verdict := l.VerifyState(now)
	if verdict.LooksWrong || recorded.movesPendingIn(base) {
		return l, nil
	}
	lacksRunsWork := len(recoveries) > 0 || recorded.hasCreateOutside(base)
	var changes []RecoveredChange
	for _, change := range recorded.Changes {
		old, found := recorded.oldObjectIn(base, change)
		if !found {
			continue
		}
		looksUpdated := change.Updated != nil && !change.Updated.Is(change.OldFingerprint)
		isNeeded := lacksRunsWork || looksUpdated
		if recorded.aloneHasWritten(base) || isNeeded && l.seemsUntouched(base, old, change) {
			changes = append(changes, RecoveredChange{Old: old, Updated: change.Updated != nil})
		}
		if len(changes) > 0 || change.Updated == nil {
			l.Receipt.State.NeedsRefresh = true
		}
	}
	return l, changes
}

// aloneHasWritten reports whether nobody else can have made or changed an object again, and left it looking as it did.
func (r RecordedRun) aloneHasWritten(state Snapshot) bool {
	return state.Serial <= r.Apply.BaseSerial || r.JustDied
}

// seemsUntouched reports whether an entry is as the run found it, in a state that the run may have saved
// on its way. Plain Terraform drops the state's mark, and with it the owner.
func (l Ledger) seemsUntouched(state Snapshot, old statefile.Object, change RecordedChange) bool {
	return state.Owner == l.Owner() && state.Attributes(old) == change.OldAttributes
}

// deletedIn maps the entries of the objects that the run has deleted to whether they leave along with a recovery.
func (l Ledger) deletedIn(state Snapshot, recorded RecordedRun) map[statefile.Object]bool {
	leaves := map[statefile.Object]bool{}
	for _, change := range recorded.Changes {
		old, found := recorded.oldObjectIn(state, change)
		if found && change.Updated == nil {
			leaves[old] = recorded.aloneHasWritten(state) || l.seemsUntouched(state, old, change)
		}
	}
	return leaves
}

// hasCreateOutside reports whether the run may have made an object at an address where the state has none.
func (r RecordedRun) hasCreateOutside(state Snapshot) bool {
	for at, create := range r.Creates {
		if create.Fate != NotMade && len(state.at(at)) == 0 {
			return true
		}
	}
	return false
}

// oldObjectIn returns the state's entry of the changed object, unless that could be its replacement's.
func (r RecordedRun) oldObjectIn(state Snapshot, change RecordedChange) (statefile.Object, bool) {
	replacement, isReplaced := r.Creates[change.Address]
	mayLookAlike := isReplaced && (replacement.Fate == Unanswered || replacement.Object.Is(change.OldFingerprint))
	var matches []statefile.Object
	for _, object := range state.at(change.Address) {
		// Terraform deposes an object before it makes the one that is to replace it.
		fitsPlace := object.Deposed == change.Deposed || object.Deposed && replacement.KeepsOld
		if object.Is(change.OldFingerprint) && fitsPlace && (object.Deposed || !mayLookAlike) {
			matches = append(matches, object)
		}
	}
	if len(matches) != 1 {
		return statefile.Object{}, false
	}
	return matches[0], true
}

// MayRewrite reports whether a state that may have recovered objects can be stored again with the same ones.
func (l Ledger) MayRewrite(state Snapshot) bool {
	_, verdict := l.VerifyState(state)
	awaitsRescued := slices.ContainsFunc(l.Receipt.Runs, func(run Run) bool { return run.Unsaved })
	return l.Receipt.State.NeedsRefresh && !verdict.LooksWrong && verdict.Incident == nil && !awaitsRescued
}

// Rewritten notes that the backend has such a state, whose serial proves nothing of any run.
func (l Ledger) Rewritten(stored Snapshot) Ledger {
	l.Receipt.State = l.Receipt.advancedTo(stored)
	for _, run := range l.Receipt.Runs {
		l = l.Recovered(run.ID, nil, stored)
	}
	return l
}
