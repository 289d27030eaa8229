package ledger

import (
	"slices"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Decision is what to do with a rescued state, which is one that the backend refused at the end of an apply.
type Decision int

const (
	// Push means that storing the rescued state loses nothing.
	Push Decision = iota
	// Stored means that the backend has it already.
	Stored
	// Superseded means that the deployment has gone on elsewhere without it.
	Superseded
	// Conflict means that the backend holds changes which it lacks.
	Conflict
	// Elsewhere means that it belongs to another backend.
	Elsewhere
)

// VerifyPlace checks that now was read where a rescued state belongs. A state that
// is gone or rolled back passes if the rescued one replaces all that is known of it.
func (l Ledger) VerifyPlace(rescued, now Snapshot) (Ledger, Verdict) {
	l, atHome := l.VerifyHome(l.Apply.Run, now)
	if atHome.LooksWrong {
		return l, atHome
	}
	seen := l.Receipt.State
	replacesSeen := !seen.elsewhere(now) && seen.Lineage == rescued.Lineage && seen.Serial <= l.Apply.BaseSerial
	if replacesSeen || l.Receipt.HasSettled(l.Apply.Run) {
		return l, Verdict{}
	}
	l, verdict := l.verifyLineage(now)
	if verdict.Incident != nil && now.Empty() {
		verdict.Incident.Remedy = "This machine has a later state, which the backend refused. Go back to the settings of that apply to store it there, " +
			"or store it here, and make sure that no earlier copy is used again,"
	}
	return l, verdict
}

// Rescue compares the state that was rescued from an apply with what the backend holds now.
func (l Ledger) Rescue(apply Apply, rescued, now Snapshot) Decision {
	seen := l.Receipt.State
	related := now.Lineage == rescued.Lineage
	rolledBack := now.Lineage == seen.Lineage && now.Serial < seen.Serial
	upToDate := now.Lineage != "" && !rolledBack && seen.fits(now)
	// A run that was taken for finished can still have torn the file, which only its state can replace.
	tornByApply := now.Torn && seen.Serial <= apply.BaseSerial
	switch {
	case upToDate && now.Content() == rescued.Content():
		return Stored
	case l.Receipt.HasSettled(apply.Run) && !tornByApply:
		return Superseded
	case l.isAway(apply.Run, now):
		return Elsewhere
	case l.mayBeTakenForAnothers(apply, rescued):
		return Conflict
	case !related && now.Empty():
		return Push
	case related && (now.Serial <= apply.BaseSerial || l.isInterim(apply, rescued, now)):
		return Push
	default:
		return Conflict
	}
}

// mayBeTakenForAnothers reports whether storing a rescued state could settle a run that
// did not make it, or undo one.
func (l Ledger) mayBeTakenForAnothers(apply Apply, rescued Snapshot) bool {
	runs := l.Receipt.Runs
	if apply.Run == "" {
		// This machine has lost what it knew of the apply, so the receipt has to tell whose state this is.
		atMostOneRunEver := len(l.Receipt.Settled) == 0 && len(runs) <= 1
		anyEnded := slices.ContainsFunc(runs, func(run Run) bool { return run.Ended })
		if atMostOneRunEver && !anyEnded {
			return false
		}
		if !slices.ContainsFunc(runs, func(run Run) bool { return run.Unsaved }) {
			return true
		}
	}
	find := redact.Finder(rescued.current())
	for _, run := range runs {
		for address, create := range run.Creates {
			object, found := find(address)
			provedByAccident := found && !create.StateOnly && create.NewFingerprint == "" && create.provedBy(object, rescued.Serial)
			// An import is meant to settle the create of an earlier run, and not of a later one.
			if provedByAccident && run.ID != apply.Run && !slices.Contains(apply.ChangedObjects, importDigest(object.Address, run.ID)) {
				return true
			}
		}
	}
	return false
}

// isInterim reports whether now can be a state that the apply itself stored on its
// way: each object in it is in the rescued state, or is one that the plan changed.
func (l Ledger) isInterim(apply Apply, rescued, now Snapshot) bool {
	if now.Serial > rescued.Serial || l.isAnothers(now) {
		return false
	}
	changed := make(map[string]bool, len(apply.ChangedObjects))
	for _, digest := range apply.ChangedObjects {
		changed[digest] = true
	}
	for _, object := range now.Objects {
		kept := slices.ContainsFunc(rescued.at(object.Address), func(other statefile.Object) bool { return other.Is(object.Fingerprint) })
		if !kept && !changed[text.Digest(object.Address, object.Fingerprint)] {
			return false
		}
	}
	return true
}

// SerialToPush returns the serial under which to store own, a rescued or recovered state of the
// apply. It is the least that will do, so that Terraform refuses the push if the backend's
// state has changed since now was read.
func (l Ledger) SerialToPush(apply Apply, own, now Snapshot) uint64 {
	serial := own.Serial
	if now.Lineage == own.Lineage {
		serial = max(now.Serial, apply.BaseSerial)
	}
	if l.Receipt.State.Lineage == own.Lineage {
		serial = max(serial, l.Receipt.State.Serial)
	}
	return serial + 1
}

// Saved notes that the backend has the rescued state, which was read back as stored.
func (l Ledger) Saved(stored Snapshot) Ledger {
	l.Receipt.State = l.Receipt.advancedTo(stored)
	if run, ok := l.Receipt.run(l.Apply.Run); ok {
		run.Unsaved = false
		// The state is this run's own again, so its objects can prove the run's creates.
		l.Receipt = l.Receipt.with(run.withUnprovable(false))
	}
	if l.Apply.Run == "" {
		// This machine has lost what it knew of the apply, so only the objects tell which creates were its own.
		for _, run := range l.Receipt.Runs {
			l.Receipt = l.Receipt.with(run.provableIn(stored))
		}
	}
	return l
}

// NotSaved returns the verdict on a rescued state, kept at path, that could not be stored.
func (l Ledger) NotSaved(path string, rescued Snapshot, cause error) Verdict {
	return l.judge(Verdict{}, &Incident{
		Reason:  fault.StateNotSaved,
		Path:    path,
		Cause:   cause,
		Token:   l.token("give-up", l.Apply.Run, rescued.Lineage, strconv.FormatUint(rescued.Serial, 10), rescued.objectsDigest()),
		Problem: "the backend has not taken the state, which is kept in " + path,
		Remedy:  "Fix the backend and call again to store it, or give that state up",
	})
}
