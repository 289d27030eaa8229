package ledger

import (
	"cmp"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Intent is a plan, with what else the rules must know to judge it.
type Intent struct {
	exec.Plan
	// Shown returns an address as a receipt holds it, with secrets hidden.
	Shown func(address string) string
	// StateOnly holds the addresses whose objects are nowhere but in the state.
	StateOnly map[string]bool
}

// Creates reports whether the action may create an object. An action that is not known here may.
func Creates(action exec.Action) bool {
	switch action {
	case exec.Update, exec.Delete, exec.Forget, exec.Move, exec.Import, exec.Invoke:
		return false
	default:
		return true
	}
}

// driftByAddress maps each address to what has happened to its object outside Terraform.
func (i Intent) driftByAddress() map[string]exec.Action {
	drift := make(map[string]exec.Action, len(i.Drift))
	for _, change := range i.Drift {
		drift[change.Address] = change.Action
	}
	return drift
}

// addressBefore returns the address that the changed object has in the state before the apply.
func addressBefore(change exec.Change) string { return cmp.Or(change.MovedFrom, change.Address) }

// Stage is how far an apply on this machine has come.
type Stage int

// The stages, in order.
const (
	// Prepared is an apply whose Terraform has certainly not been started.
	Prepared Stage = iota + 1
	// Started is one that may have been, and whose journal has not been read.
	Started
	// JournalRead is one whose journal has been.
	JournalRead
)

// Apply is an apply on this machine. The zero value is none.
type Apply struct {
	Run   string
	Stage Stage
	// BaseSerial is the serial of the state that it started from.
	BaseSerial uint64
	// ChangedObjects has a digest for each object of that state that the plan changes.
	ChangedObjects []string
	// StackTrace is that of a provider that crashed in it, with secrets hidden.
	StackTrace string
}

func (a Apply) equal(b Apply) bool {
	return a.Run == b.Run && a.Stage == b.Stage && a.BaseSerial == b.BaseSerial && a.StackTrace == b.StackTrace && slices.Equal(a.ChangedObjects, b.ChangedObjects)
}

// Begin notes what an apply of the plan may create. before is the state that passed Verify.
func (l Ledger) Begin(id string, intent Intent, before Snapshot) Ledger {
	run := Run{ID: id, Creates: map[string]Create{}}
	l.Apply = Apply{Run: id, Stage: Prepared, BaseSerial: before.Serial}
	drifts := intent.driftByAddress()
	for _, change := range intent.Changes {
		var create Create
		for _, object := range before.at(addressBefore(change)) {
			l.Apply.ChangedObjects = append(l.Apply.ChangedObjects, text.Digest(change.Address, object.Fingerprint))
			if drift := cmp.Or(drifts[change.Address], drifts[object.Address]); !object.Deposed {
				create = Create{
					OldFingerprint: object.Fingerprint, Drifted: drift == exec.Update || drift != "" && l.Receipt.State.MayHaveLiveWriter,
					MayRepeat: drift != "" || change.Reason != "cannot_update" && change.Reason != "tainted",
				}
			}
		}
		if change.Imported {
			l.Receipt = l.Receipt.importing(intent.Shown(change.Address))
		}
		if create.StateOnly = intent.StateOnly[change.Address]; Creates(change.Action) {
			run.Creates[intent.Shown(change.Address)] = create
		}
	}
	l.Receipt = l.Receipt.with(run)
	return l
}

// Start must be stored before Terraform is started.
func (l Ledger) Start() Ledger {
	l.Apply.Stage = Started
	return l
}

// Withdraw settles the apply, whose Terraform is known never to have run.
func (l Ledger) Withdraw() Ledger {
	l.Receipt, l.Apply = l.Receipt.settling(l.Apply.Run), Apply{}
	return l
}

// TakeInJournal takes in the journal of the apply, whose Terraform is gone, and the state
// that was rescued from it, if one can be read.
func (l Ledger) TakeInJournal(account journal.Journal, rescued *Snapshot) Ledger {
	l.Apply.Stage, l.Apply.StackTrace = JournalRead, account.StackTrace
	run, unsettled := l.Receipt.run(l.Apply.Run)
	if !unsettled {
		return l
	}
	findCreate := redact.Finder(account.Creates)
	var findRescued func(string) (statefile.Object, bool)
	if rescued != nil {
		findRescued = redact.Finder(rescued.current())
	}
	left := map[string]Create{}
	for address, create := range run.Creates {
		logged, began := findCreate(address)
		create.Finished, create.CutOff = logged.Outcome == journal.Made, began && account.Whole && !account.Ended && logged.Outcome != journal.Made
		switch {
		case !began && account.Whole, logged.Outcome == journal.Failed && account.Saved:
		case account.Succeeded && !create.MayRepeat, logged.Outcome == journal.Made && account.Saved:
			saved := create.saved(logged, l.Apply.BaseSerial)
			saved.StateOnly, saved.Finished = create.StateOnly, true
			left[address] = saved
		case logged.Outcome == journal.Unknown || rescued == nil:
			left[address] = create
		default:
			object, found := findRescued(address)
			if create.NewFingerprint = object.Fingerprint; found || logged.Outcome == journal.Made {
				left[address] = create
			}
		}
	}
	l.Receipt = l.Receipt.with(Run{ID: run.ID, Creates: left, Ended: true, Unsaved: account.Unsaved || rescued != nil})
	return l
}

// withoutFinishedApply forgets an apply whose journal has been read and whose run is
// settled. Any state that was rescued from it is dealt with before a state is verified.
func (l Ledger) withoutFinishedApply() Ledger {
	if _, unsettled := l.Receipt.run(l.Apply.Run); l.Apply.Stage == JournalRead && !unsettled {
		l.Apply = Apply{}
	}
	return l
}
