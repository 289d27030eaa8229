package ledger

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Decision is what to do with a state that was rescued from an apply.
type Decision int

// The decisions.
const (
	// Push means that storing it loses nothing.
	Push Decision = iota
	// Stored means that the backend has it already.
	Stored
	// Superseded means that the deployment has gone on elsewhere without it.
	Superseded
	// Conflict means that the backend holds changes which it lacks.
	Conflict
)

// VerifyPlace checks that now was read where a rescued state belongs. A state that
// is gone or rolled back passes if the rescued one replaces all that is known of it.
func (l Ledger) VerifyPlace(rescued, now Snapshot) (Ledger, Verdict) {
	was := l.Receipt.State
	if l.Receipt.HasSettled(l.Apply.Run) || !was.elsewhere(now) && was.Lineage == rescued.Lineage && was.Serial <= l.Apply.BaseSerial {
		return l, Verdict{}
	}
	return l.verifyLineage(now)
}

// Rescue compares a rescued state with what the backend holds now.
func (l Ledger) Rescue(rescued, now Snapshot) Decision {
	related, was := now.Lineage == rescued.Lineage, l.Receipt.State
	isOld := now.Lineage == was.Lineage && now.Serial < was.Serial
	switch {
	case now.Lineage != "" && !isOld && was.fits(now) && now.Content() == rescued.Content():
		return Stored
	case l.Receipt.HasSettled(l.Apply.Run) && (!now.Torn || was.Serial > l.Apply.BaseSerial):
		// A run that was taken for finished can still have torn the file, which only it can replace.
		return Superseded
	case l.mayBeTakenForAnothers(rescued):
		return Conflict
	case now.Empty() && !related, related && now.Serial <= l.Apply.BaseSerial, related && l.isInterim(rescued, now):
		return Push
	default:
		return Conflict
	}
}

// mayBeTakenForAnothers reports whether storing a rescued state could settle a run that
// did not make it, or undo one.
func (l Ledger) mayBeTakenForAnothers(rescued Snapshot) bool {
	runs := l.Receipt.Runs
	if l.Apply.Run == "" { // the record is lost, so the receipt has to tell whose state this is
		if len(l.Receipt.Settled) == 0 && len(runs) <= 1 && !slices.ContainsFunc(runs, func(run Run) bool { return run.Ended }) {
			return false
		}
		if !slices.ContainsFunc(runs, func(run Run) bool { return run.Unsaved }) {
			return true
		}
	}
	find := redact.Finder(rescued.current())
	return slices.ContainsFunc(runs, func(run Run) bool {
		for address, create := range run.Creates {
			if object, found := find(address); found && run.ID != l.Apply.Run && create.NewFingerprint == "" && create.provedBy(object, rescued.Serial) {
				return true
			}
		}
		return false
	})
}

// isInterim reports whether now can be a state that the apply itself stored on its
// way: each object in it is in the rescued state, or is one that the plan changed.
func (l Ledger) isInterim(rescued, now Snapshot) bool {
	if now.Serial > rescued.Serial || now.Owner != "" && now.Owner != l.Owner() {
		return false
	}
	touched := make(map[string]bool, len(l.Apply.ChangedObjects))
	for _, object := range l.Apply.ChangedObjects {
		touched[object] = true
	}
	return !slices.ContainsFunc(now.Objects, func(object statefile.Object) bool {
		kept := slices.ContainsFunc(rescued.at(object.Address), func(other statefile.Object) bool { return other.Is(object.Fingerprint) })
		return !kept && !touched[text.Digest(object.Address, object.Fingerprint)]
	})
}

// SerialToPush is the serial under which a rescued state is stored. It is the least
// that will do, so that Terraform refuses it if the state has changed since it was read.
func (l Ledger) SerialToPush(rescued, now Snapshot) uint64 {
	serial := rescued.Serial
	if now.Lineage == rescued.Lineage {
		serial = max(now.Serial, l.Apply.BaseSerial)
	}
	if l.Receipt.State.Lineage == rescued.Lineage {
		serial = max(serial, l.Receipt.State.Serial)
	}
	return serial + 1
}

// Saved notes that the backend has the rescued state, as stored.
func (l Ledger) Saved(stored Snapshot) Ledger {
	l.Receipt.State = l.Receipt.State.advancedTo(stored)
	if run, unsettled := l.Receipt.run(l.Apply.Run); unsettled {
		run.Unsaved, run.Creates = false, maps.Clone(run.Creates)
		for address, create := range run.Creates {
			create.Unprovable = false // the state is this run's own again
			run.Creates[address] = create
		}
		l.Receipt = l.Receipt.with(run)
	}
	return l
}

// NotSaved is the verdict on a rescued state, kept at path, that could not be stored.
func (l Ledger) NotSaved(path string, rescued Snapshot, cause error) (v Verdict) {
	l.passes(&v, &Incident{
		Reason: fault.StateNotSaved, Path: path, Cause: cause,
		Token:   l.token("give-up", l.Apply.Run, rescued.Lineage, strconv.FormatUint(rescued.Serial, 10), rescued.inventory()),
		Problem: "the backend has not taken the state, which is kept in " + path,
		Remedy:  "Fix the backend and call again to store it, or give that state up",
	})
	return v
}
