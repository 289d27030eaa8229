package ledger

import (
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// RecordedRun is what the recording says of a run that can begin no further create.
type RecordedRun struct {
	// Apply and Checkpointed are what the ledger held of the run just before Terraform started.
	Apply        Apply
	Checkpointed Run
	// Creates is keyed by raw address. It lacks the creates that passed no gateway.
	Creates map[string]RecordedCreate
	// Changes are the updates and deletes that providers have carried out.
	Changes []RecordedChange
	// JustDied is set if this call has seen the run's Terraform end without saving, so that nobody else has written since.
	JustDied bool
	// MovedFrom holds the addresses that the plan moves objects away from.
	MovedFrom []string
	// BaseContent is the [Snapshot.Content] of the state that the run began on, if the plan starts from another.
	BaseContent string
}

// Fate is what became of a recorded create.
type Fate int

const (
	// Unanswered means that the provider may have got the request, and no answer is known.
	Unanswered Fate = iota
	// NotMade means that the provider never got the request, or has answered with no object.
	NotMade
	// Made means that the provider has answered with an object.
	Made
)

// RecordedCreate is what the recording says of one create.
type RecordedCreate struct {
	Fate Fate
	// Object is the object that was made. For any other fate it holds only the address.
	Object statefile.Object
	// ID is the object's id, unless that is sensitive.
	ID string
	// Writable is set if all that a state needs of the object is known. Otherwise Obstacle may say why not.
	Writable bool
	Obstacle string
	// KeepsOld is set if the object that it replaces was to be deleted only afterwards.
	KeepsOld bool
	// Provisioned is set if the resource has provisioners.
	Provisioned bool
}

// MadeAddresses returns the addresses whose provider has answered with an object.
func (r RecordedRun) MadeAddresses() (addresses []string) {
	for at, create := range r.Creates {
		if create.Fate == Made {
			addresses = append(addresses, at)
		}
	}
	return addresses
}

// mayHaveMade reports whether any recorded create made an object, or may have.
func (r RecordedRun) mayHaveMade() bool {
	for _, create := range r.Creates {
		if create.Fate != NotMade {
			return true
		}
	}
	return false
}

// Recovery is an object to add to the state.
type Recovery struct {
	Address string
	// Unprovisioned is set if the object has provisioners that are not known to have finished,
	// so that it must be tainted.
	Unprovisioned bool
	// Present is set if the state has the object, and lacks only that taint.
	Present bool
}

// UnsettledRun returns the run of that ID, unless it is settled.
func (l Ledger) UnsettledRun(id string) (Run, bool) { return l.Receipt.run(id) }

// UnsettledAddresses returns the raw addresses of the recorded creates that are not settled.
func (l Ledger) UnsettledAddresses(recorded RecordedRun) map[string]bool {
	addresses := map[string]bool{}
	find := redact.Finder(recorded.Creates)
	run, _ := l.Receipt.run(recorded.Apply.Run)
	for shown := range run.Creates {
		if answer, ok := find(shown); ok {
			addresses[answer.Object.Address] = true
		}
	}
	return addresses
}

// TakeInRecording drops the creates that are known to have made nothing. It also brings in a run
// that no receipt here names, if that may have made something, or if the recording covers all its creates.
// The latter is then settled, so that a receipt elsewhere does not name it once the recording is gone.
func (l Ledger) TakeInRecording(recorded RecordedRun) Ledger {
	run, unsettled := l.Receipt.run(recorded.Apply.Run)
	if !l.Receipt.Knows(recorded.Apply.Run) {
		run = recorded.Checkpointed
		coversAll := len(run.Creates) > 0 && len(recorded.Creates) == len(run.Creates)
		unsettled = (coversAll || recorded.mayHaveMade()) && !l.Receipt.HasForgotten(run)
	}
	if !unsettled {
		return l
	}
	find := redact.Finder(recorded.Creates)
	run.Creates = maps.Clone(run.Creates)
	l.answers = maps.Collect(maps.All(l.answers)) // Unlike maps.Clone, this never returns nil.
	for shown, create := range run.Creates {
		answer, found := find(shown)
		switch {
		case found && answer.Fate == NotMade && !create.Finished:
			delete(run.Creates, shown)
		case answer.Fate == Made:
			l.answers[shown] = answer
		}
	}
	l.Receipt = l.Receipt.with(run)
	return l
}

// MayStartFrom reports whether recovery can build on a state of the apply's own, which the
// backend never got, in place of the one that the backend holds now.
func (l Ledger) MayStartFrom(recorded RecordedRun, own, now Snapshot) bool {
	apply := recorded.Apply
	if recorded.BaseContent != "" && now.Content() == recorded.BaseContent {
		// A move to another backend has raised the serial, and changed nothing.
		apply.BaseSerial = max(apply.BaseSerial, now.Serial)
	}
	_, verdict := l.VerifyState(now)
	seen := l.Receipt.State
	tornByApply := now.Torn && !seen.elsewhere(now) && seen.Lineage == own.Lineage && seen.Serial <= apply.BaseSerial
	return (!verdict.LooksWrong || tornByApply) && l.Rescue(apply, own, now) == Push
}

// Recover notes which objects the run has made, so that no other passes for one of them. It
// returns those that can be added to the state base with certainty. base is either now,
// which the backend holds, or a state that MayStartFrom has allowed.
func (l Ledger) Recover(recorded RecordedRun, base, now Snapshot) (Ledger, []Recovery) {
	run, unsettled := l.Receipt.run(recorded.Apply.Run)
	if !unsettled {
		return l, nil
	}
	verified, verdict := l.VerifyState(now)
	verifiedRun, _ := verified.Receipt.run(run.ID)
	baseWritable := !verdict.LooksWrong && !l.isAway(run.ID, now) && !recorded.movesPendingIn(base)
	// The state that the plan starts from has only old objects, though drift may have changed their ids.
	baseIsPlanned := !base.Same(now)
	savedSinceStart := base.Serial > recorded.Apply.BaseSerial
	hasRival := l.rivalled(recorded)
	hasLookalike := l.lookalikesIn(base, recorded)
	backendObjects := now.current()
	baseObjects := base.current()
	find := redact.Finder(recorded.Creates)

	var recoveries []Recovery
	run.Creates = maps.Clone(run.Creates)
	if baseIsPlanned {
		run = recorded.reopening(run, backendObjects, baseObjects)
	}
	for shown, create := range run.Creates {
		answer, _ := find(shown)
		made := answer.Object
		oldFingerprint := recorded.Checkpointed.Creates[shown].OldFingerprint
		looksLikeOld := made.Is(oldFingerprint)
		writable := baseWritable && answer.Writable
		occupant, occupied := baseObjects[made.Address]

		// The planned state has the objects that the plan imports. One that it then replaces settles
		// the run that made it, and must not pass for its own replacement.
		replacesImport := baseIsPlanned && recorded.Checkpointed.Creates[shown].replacesImport()
		if replacesImport {
			create.OldFingerprint = unknownFingerprint
			create.Drifted = true
			run.Creates[shown] = create
		}

		// A state that Terraform saves on its way does not show which provisioners are still running.
		provisionerCutOff := answer.Provisioned && create.CutOff
		alreadyInBase := occupied && occupant.Fingerprint == made.Fingerprint && !looksLikeOld
		if provisionerCutOff && alreadyInBase && writable {
			recoveries = append(recoveries, Recovery{Address: made.Address, Unprovisioned: true, Present: true})
		}

		stored, isStored := backendObjects[made.Address]
		fitsAnswer := !made.HasID || stored.Is(made.Fingerprint)
		tracked := isStored && occupied && fitsAnswer && create.provedBy(stored, now.Serial)
		if answer.Fate != Made || tracked {
			continue
		}
		if !looksLikeOld {
			create.NewFingerprint = made.Fingerprint
			run.Creates[shown] = create
		}
		switch {
		case !writable, verifiedRun.Creates[shown].Unprovable:
			// The object cannot be written, or the state has gone on without the run.
		case !create.StateOnly && (hasLookalike[made.Address] || hasRival[made.Address] && !replacesImport):
			// The object could be mistaken for another.
		case occupied && !occupant.Is(oldFingerprint) && !baseIsPlanned:
			// The occupant is the new object, or somebody else's.
		case occupied && looksLikeOld && answer.KeepsOld && savedSinceStart:
			// The occupant may be the new object.
		default:
			recoveries = append(recoveries, Recovery{Address: made.Address, Unprovisioned: answer.Provisioned && !create.Finished})
		}
	}
	l.Receipt = l.Receipt.with(run)
	if len(recoveries) > 0 {
		l.Receipt.State.NeedsRefresh = true
	}
	slices.SortFunc(recoveries, func(a, b Recovery) int { return strings.Compare(a.Address, b.Address) })
	return l, recoveries
}

// reopening gives the run back each create that an old entry with the same id has proved, and that the planned
// state lacks, since the plan found that object gone. Storing that state would otherwise lose the new one.
func (r RecordedRun) reopening(run Run, stored, planned map[string]statefile.Object) Run {
	find := redact.Finder(r.Creates)
	creates := maps.Collect(maps.All(run.Creates))
	for shown := range r.Checkpointed.Creates {
		answer, _ := find(shown)
		_, isOpen := creates[shown]
		_, isStored := stored[answer.Object.Address]
		_, isPlanned := planned[answer.Object.Address]
		if answer.Fate == Made && !isOpen && isStored && !isPlanned {
			creates[shown] = Create{Finished: true}
		}
	}
	run.Creates = creates
	return run
}

// movesPendingIn reports whether a state lacks the plan's moves. Terraform moves nothing to a
// resource that exists, and would delete what is left behind.
func (r RecordedRun) movesPendingIn(state Snapshot) bool {
	return slices.ContainsFunc(r.MovedFrom, func(old string) bool { return len(state.at(old)) > 0 })
}

// rivalled returns the addresses whose object could be taken for another run's.
func (l Ledger) rivalled(recorded RecordedRun) map[string]bool {
	addresses := map[string]bool{}
	find := redact.Finder(recorded.Creates)
	for _, run := range l.Receipt.Runs {
		for shown := range run.Creates {
			if answer, ok := find(shown); ok && run.ID != recorded.Apply.Run {
				addresses[answer.Object.Address] = true
			}
		}
	}
	return addresses
}

// lookalikesIn returns the addresses whose object looks like one elsewhere in the state.
// Deleting that other one might delete both. The entry of an object that the run has deleted does not
// count if it leaves with the recovery. If it stays, it counts whatever its type, which may have a successor.
func (l Ledger) lookalikesIn(state Snapshot, recorded RecordedRun) map[string]bool {
	leaves := l.deletedIn(state, recorded)
	othersByDigest := map[string][]statefile.Object{}
	for _, object := range state.Objects {
		if object.Digest != recorded.Creates[object.Address].Object.Digest && !leaves[object] {
			othersByDigest[object.Digest] = append(othersByDigest[object.Digest], object)
		}
	}
	addresses := map[string]bool{}
	for at, answer := range recorded.Creates {
		addresses[at] = slices.ContainsFunc(othersByDigest[answer.Object.Digest], func(other statefile.Object) bool {
			_, wasDeleted := leaves[other]
			return wasDeleted || sameType(at, other.Address)
		})
	}
	return addresses
}

// sameType reports whether two addresses have one resource type. If b cannot be read, they may.
func sameType(a, b string) bool { return typeOf(b) == "" || typeOf(a) == typeOf(b) }

// Recovered notes that the backend now has the state stored, with the run's objects at those addresses.
func (l Ledger) Recovered(runID string, addresses []string, stored Snapshot) Ledger {
	l.Receipt.State = l.Receipt.advancedTo(stored)
	objects := stored.current()
	fingerprints := map[string]string{}
	for _, at := range addresses {
		fingerprints[at] = objects[at].Fingerprint
	}
	find := redact.Finder(fingerprints)
	run, _ := l.Receipt.run(runID)
	run.Unsaved = false
	run.Creates = maps.Clone(run.Creates)
	for shown, create := range run.Creates {
		fingerprint, _ := find(shown)
		if fingerprint != "" {
			create = Create{NewFingerprint: fingerprint}
		} else if create.FirstSerial >= stored.Serial {
			// The recovery wrote this serial, not Terraform, so it proves nothing about the create.
			create.FirstSerial = stored.Serial + 1
		}
		run.Creates[shown] = create
	}
	l.Receipt = l.Receipt.with(run)
	return l
}

// NotRecovered returns the verdict on a run's recorded objects that could not be stored.
func (l Ledger) NotRecovered(runID string, cause error) Verdict {
	return l.judge(Verdict{}, &Incident{
		Reason:  fault.StateNotSaved,
		Cause:   cause,
		Token:   l.token("give-up", runID),
		Problem: "the backend has not taken the state with the objects that an interrupted apply has made",
		Remedy:  "Fix the backend and call again to store it, or give that up and have the objects named",
	})
}
