package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// RecordedRun is what the gateway has recorded of a run that can begin no further create.
type RecordedRun struct {
	// Apply and Begun are as they were at its checkpoint.
	Apply        Apply
	Checkpointed Run
	// Creates is keyed by raw address. It lacks those that passed no gateway.
	Creates map[string]RecordedCreate
	// MovedFrom holds the addresses that the plan moves objects away from.
	MovedFrom []string
}

// Fate is what became of a recorded create.
type Fate int

// The fates.
const (
	// Unanswered means that the provider may have got it, and no answer is known.
	Unanswered Fate = iota
	// NotMade means that the provider never got it, or has answered with no object.
	NotMade
	// NewFingerprint means that the provider has answered with an object.
	Made
)

// RecordedCreate is one create of an Account.
type RecordedCreate struct {
	Fate Fate
	// Object is the one that was made, or has only its address. ID is its id, unless that is sensitive.
	Object statefile.Object
	ID     string
	// Writable is set if all that a state needs of the object is known, and KeepsOld if the
	// one before it was to be deleted only afterwards.
	Writable, KeepsOld bool
	Provisioned        bool
}

// NewFingerprint returns the addresses whose provider has answered with an object.
func (a RecordedRun) MadeAddresses() (addresses []string) {
	for at, recorded := range a.Creates {
		if recorded.Fate == Made {
			addresses = append(addresses, at)
		}
	}
	return addresses
}

// Recovery is an object to add to the state.
type Recovery struct {
	Address string
	// Unprovisioned is set if it has provisioners that are not known to have finished.
	Unprovisioned bool
	// Present is set if the state has it, and lacks only that taint.
	Present bool
}

// UnsettledRun returns the run of that ID, unless it is settled.
func (l Ledger) UnsettledRun(id string) (Run, bool) { return l.Receipt.run(id) }

// UnsettledAddresses returns the raw addresses of the recorded creates that are not settled.
func (l Ledger) UnsettledAddresses(account RecordedRun) map[string]bool {
	awaited, find := map[string]bool{}, redact.Finder(account.Creates)
	run, _ := l.Receipt.run(account.Apply.Run)
	for shown := range run.Creates {
		if recorded, found := find(shown); found {
			awaited[recorded.Object.Address] = true
		}
	}
	return awaited
}

// TakeInRecording drops the creates that are known to have made nothing. It takes in a run that all
// receipts have lost, if that may have made something.
func (l Ledger) TakeInRecording(account RecordedRun) Ledger {
	run, unsettled := l.Receipt.run(account.Apply.Run)
	if !l.Receipt.Knows(account.Apply.Run) {
		run = account.Checkpointed
		for _, recorded := range account.Creates {
			unsettled = unsettled || recorded.Fate != NotMade
		}
	}
	if !unsettled {
		return l
	}
	find := redact.Finder(account.Creates)
	run.Creates, l.ids = maps.Clone(run.Creates), maps.Collect(maps.All(l.ids))
	for shown, create := range run.Creates {
		switch recorded, found := find(shown); {
		case found && recorded.Fate == NotMade && !create.Finished:
			delete(run.Creates, shown)
		case recorded.ID != "":
			l.ids[shown] = recorded.ID
		}
	}
	l.Receipt = l.Receipt.with(run)
	return l
}

// MayStartFrom reports whether recovery can build on a state of the run's own that the
// backend never got, in place of the one that it holds now.
func (l Ledger) MayStartFrom(account RecordedRun, own, now Snapshot) bool {
	l.Apply = account.Apply
	_, verdict := l.VerifyState(now)
	return !verdict.LooksWrong && l.Rescue(own, now) == Push
}

// Recover notes which objects the run has made, so that no other passes for one of them.
// It returns those that can be added to the state from with certainty. That is now, or
// one that MayStartFrom has allowed.
func (l Ledger) Recover(account RecordedRun, from, now Snapshot) (Ledger, []Recovery) {
	run, unsettled := l.Receipt.run(account.Apply.Run)
	if !unsettled {
		return l, nil
	}
	verified, verdict := l.VerifyState(now)
	standing, _ := verified.Receipt.run(run.ID)
	stored, current, find := now.current(), from.current(), redact.Finder(account.Creates)
	// Terraform moves nothing to a resource that exists, and would delete what is left behind.
	writable := !verdict.LooksWrong && !slices.ContainsFunc(account.MovedFrom, func(old string) bool { return len(from.at(old)) > 0 })
	ambiguous := l.ambiguous(account, from)
	var recoveries []Recovery
	run.Creates = maps.Clone(run.Creates)
	for shown, create := range run.Creates {
		recorded, _ := find(shown)
		made, before := recorded.Object, account.Checkpointed.Creates[shown].OldFingerprint
		held, isStored := stored[made.Address]
		inPlace, occupied := current[made.Address]
		looksAsBefore := made.Is(before)
		// A state that Terraform saves on its way does not show which provisioners are still running.
		if recorded.Provisioned && create.CutOff && occupied && inPlace.Fingerprint == made.Fingerprint && !looksAsBefore && writable && recorded.Writable {
			recoveries = append(recoveries, Recovery{Address: made.Address, Unprovisioned: true, Present: true})
		}
		if recorded.Fate != Made || isStored && occupied && create.provedBy(held, now.Serial) && (!made.HasID || held.Is(made.Fingerprint)) {
			continue
		}
		if !looksAsBefore {
			create.NewFingerprint = made.Fingerprint
			run.Creates[shown] = create
		}
		switch {
		case !writable, !recorded.Writable, standing.Creates[shown].Unprovable, ambiguous[made.Address] && !create.StateOnly:
		case occupied && !inPlace.Is(before): // it is the new one, or somebody else's
		case occupied && looksAsBefore && recorded.KeepsOld && from.Serial > account.Apply.BaseSerial: // it may be the new one
		default:
			recoveries = append(recoveries, Recovery{Address: made.Address, Unprovisioned: recorded.Provisioned && !create.Finished})
		}
	}
	l.Receipt = l.Receipt.with(run)
	l.Receipt.State.NeedsRefresh = l.Receipt.State.NeedsRefresh || len(recoveries) > 0
	slices.SortFunc(recoveries, func(a, b Recovery) int { return strings.Compare(a.Address, b.Address) })
	return l, recoveries
}

// ambiguous returns the addresses whose object could be taken for another run's, or looks
// like one elsewhere in the state. Deleting that one might delete both.
func (l Ledger) ambiguous(account RecordedRun, state Snapshot) map[string]bool {
	ambiguous, find := map[string]bool{}, redact.Finder(account.Creates)
	for _, run := range l.Receipt.Runs {
		for shown := range run.Creates {
			if recorded, found := find(shown); found && run.ID != account.Apply.Run {
				ambiguous[recorded.Object.Address] = true
			}
		}
	}
	identity := func(object statefile.Object) string { return cmp.Or(object.ID, min(object.Fingerprint, object.Twin)) }
	elsewhere := map[string][]string{}
	for _, object := range state.Objects {
		if identity(account.Creates[object.Address].Object) != identity(object) {
			elsewhere[identity(object)] = append(elsewhere[identity(object)], object.Address)
		}
	}
	for at, recorded := range account.Creates {
		ambiguous[at] = ambiguous[at] || slices.ContainsFunc(elsewhere[identity(recorded.Object)], func(other string) bool { return sameType(at, other) })
	}
	return ambiguous
}

func sameType(a, b string) bool {
	first, _ := address.Split(a)
	second, err := address.Split(b)
	return err != nil || first.Type == second.Type
}

// SerialToRecover is [Ledger.SerialToPush] for a state with recovered objects.
func (l Ledger) SerialToRecover(account RecordedRun, recovered, now Snapshot) uint64 {
	l.Apply = account.Apply
	return l.SerialToPush(recovered, now)
}

// Recovered notes that the backend has a state with the run's objects at those addresses.
func (l Ledger) Recovered(id string, addresses []string, stored Snapshot) Ledger {
	l.Receipt.State = l.Receipt.State.advancedTo(stored)
	run, _ := l.Receipt.run(id)
	current, made := stored.current(), map[string]string{}
	for _, at := range addresses {
		made[at] = current[at].Fingerprint
	}
	find := redact.Finder(made)
	run.Unsaved, run.Creates = false, maps.Clone(run.Creates)
	for shown, create := range run.Creates {
		if fingerprint, _ := find(shown); fingerprint != "" {
			create = Create{NewFingerprint: fingerprint}
		} else if create.FirstSerial >= stored.Serial { // that serial is not Terraform's after all
			create.FirstSerial = stored.Serial + 1
		}
		run.Creates[shown] = create
	}
	l.Receipt = l.Receipt.with(run)
	return l
}

// NotRecovered is the verdict on recorded objects that could not be stored.
func (l Ledger) NotRecovered(account RecordedRun, cause error) (v Verdict) {
	l.passes(&v, &Incident{
		Reason: fault.StateNotSaved, Cause: cause, Token: l.token("give-up", account.Apply.Run),
		Problem: "the backend has not taken the state with the objects that an interrupted apply has made",
		Remedy:  "Fix the backend and call again to store it, or give that up and have the objects named",
	})
	return v
}
