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
	// Untargeted holds the addresses that a targeted plan has only as dependencies. Terraform
	// can plan to delete or forget such an object, and then succeed without doing it.
	Untargeted map[string]bool
}

// Creates reports whether the action may create an object. An action that is not known here may.
func Creates(action exec.Action) bool {
	return !slices.Contains([]exec.Action{exec.Update, exec.Delete, exec.Forget, exec.Move, exec.Import, exec.Invoke}, action)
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

const (
	// Prepared means that Terraform has certainly not been started.
	Prepared Stage = iota + 1
	// Started means that Terraform may have been started, and the journal has not been read.
	Started
	// JournalRead means that Terraform is gone, and the ledger has taken in the journal.
	JournalRead
)

// Apply is what the machine that runs an apply knows of it. The zero value is no apply.
type Apply struct {
	// Run is the ID under which receipts name the apply.
	Run   string
	Stage Stage
	// Site is where it ran. That need not be here, since the directory can have been copied.
	Site Site
	// BaseSerial is the serial of the state that the apply started from.
	BaseSerial uint64
	// ChangedObjects has a digest for each object of that state that the plan changes, and for each that it imports.
	ChangedObjects []string
	// StackTrace comes from a provider that crashed during the apply. Secrets are hidden in it.
	StackTrace string
}

func (a Apply) equal(b Apply) bool {
	return a.Run == b.Run && a.Stage == b.Stage && a.Site == b.Site && a.BaseSerial == b.BaseSerial &&
		a.StackTrace == b.StackTrace && slices.Equal(a.ChangedObjects, b.ChangedObjects)
}

// Begin adds a run with every create of the plan. The state before is the one that passed Verify.
func (l Ledger) Begin(runID string, intent Intent, before Snapshot) Ledger {
	l.Receipt.Line = cmp.Or(l.Receipt.Line, runID)
	settled := l.Receipt.Forgotten + uint64(len(l.Receipt.Settled))
	start := Start{Backend: before.Backend, Lineage: before.Lineage, Line: l.Receipt.Line, Settled: settled}
	run := Run{ID: runID, Start: start, Creates: map[string]Create{}}
	l.Apply = Apply{Run: runID, Stage: Prepared, BaseSerial: before.Serial}
	drift := intent.driftByAddress()
	var movableTypes map[string]bool
	if l.Receipt.State.MayHaveLiveWriter {
		movableTypes = before.types()
	}
	for _, change := range intent.Changes {
		var create Create
		if len(movableTypes) > 0 && movableTypes[typeOf(change.Address)] {
			// A run that was taken for dead may yet move an object here, which must not pass for the new one.
			create = Create{OldFingerprint: unknownFingerprint, Drifted: true}
		}
		for _, object := range before.at(addressBefore(change)) {
			l.Apply.ChangedObjects = append(l.Apply.ChangedObjects, text.Digest(change.Address, object.Fingerprint))
			if !object.Deposed {
				create = l.replacing(object, change.Reason, cmp.Or(drift[change.Address], drift[object.Address]))
			}
		}
		if change.Imported {
			// If the plan also replaces the imported object, that must not pass for the new one.
			create = Create{OldFingerprint: unknownFingerprint, Drifted: true, MayRepeat: true}
			l.Receipt = l.Receipt.importing(intent.Shown(change.Address))
			for _, earlier := range l.Receipt.Runs {
				l.Apply.ChangedObjects = append(l.Apply.ChangedObjects, importDigest(change.Address, earlier.ID))
			}
		}
		create.StateOnly = intent.StateOnly[change.Address]
		if Creates(change.Action) {
			run.Creates[intent.Shown(change.Address)] = create
		}
	}
	l.Receipt = l.Receipt.with(run)
	return l
}

// importDigest stands for an import in [Apply.ChangedObjects], and for a run that was unsettled when that was planned.
func importDigest(address, runID string) string {
	return text.Digest(address, unknownFingerprint, runID)
}

// replacing describes a create at an address where the state already has an object.
// The reason is Terraform's for the change, and drift is empty if the object has none.
func (l Ledger) replacing(old statefile.Object, reason string, drift exec.Action) Create {
	hasDrift := drift != ""
	// Only these reasons promise that the new object differs from the old one in the state.
	willDiffer := reason == "cannot_update" || reason == "tainted"
	mayBeOthersWork := hasDrift && l.Receipt.State.MayHaveLiveWriter
	return Create{
		OldFingerprint: old.Fingerprint,
		Drifted:        drift == exec.Update || mayBeOthersWork,
		MayRepeat:      hasDrift || !willDiffer,
	}
}

// At notes the site of the apply that has just begun.
func (l Ledger) At(site Site) Ledger {
	l.Apply.Site = site
	return l
}

// Start notes that Terraform may be running. The result must be on disk before Terraform starts.
func (l Ledger) Start() Ledger {
	l.Apply.Stage = Started
	return l
}

// Withdraw settles the apply, whose Terraform is known never to have run.
func (l Ledger) Withdraw() Ledger {
	l.Receipt = l.Receipt.settling(l.Apply.Run)
	l.Apply = Apply{}
	return l
}

// WithdrawPrepared is Withdraw for an apply that the disk has as merely prepared. If another
// receipt has seen its end, the disk is a snapshot from before its start, and proves nothing.
func (l Ledger) WithdrawPrepared() Ledger {
	run, _ := l.Receipt.run(l.Apply.Run)
	if !run.Ended {
		return l.Withdraw()
	}
	l.Apply = Apply{}
	return l
}

// TakeInJournal narrows the apply's creates to those that its journal leaves possible.
// Terraform must be gone. rescued is the state that the backend refused, or nil if none can be read.
func (l Ledger) TakeInJournal(log journal.Journal, rescued *Snapshot) Ledger {
	l.Apply.Stage = JournalRead
	l.Apply.StackTrace = log.StackTrace
	run, unsettled := l.Receipt.run(l.Apply.Run)
	if !unsettled {
		return l
	}
	findLogged := redact.Finder(log.Creates)
	findRescued := redact.Finder(cmp.Or(rescued, &Snapshot{}).current())
	terraformDied := log.Whole && !log.Ended
	isNewState := run.fillsAnEmptyAddress(findLogged)
	left := map[string]Create{}
	for address, create := range run.Creates {
		logged, began := findLogged(address)
		made := logged.Outcome == journal.Made
		create.Finished = made
		create.CutOff = began && terraformDied && !made
		switch {
		case !began && log.Whole:
			// The create never began.
		case logged.Outcome == journal.Failed && log.Saved:
			// The create failed, and Terraform has saved whatever it left.
		case log.Succeeded && !create.MayRepeat, made && log.Saved:
			saved := create.saved(logged, l.Apply.BaseSerial, isNewState)
			saved.StateOnly = create.StateOnly
			saved.Finished = true
			left[address] = saved
		case logged.Outcome == journal.Unknown || rescued == nil:
			left[address] = create
		default:
			// The create has ended, so the rescued state shows what came of it.
			object, found := findRescued(address)
			create.NewFingerprint = object.Fingerprint
			if found || made {
				left[address] = create
			}
		}
	}
	l.Receipt = l.Receipt.with(Run{ID: run.ID, Start: run.Start, Creates: left, Ended: true, Unsaved: log.Unsaved || rescued != nil})
	return l
}

// TakeInCopiedJournal is TakeInJournal for files that are not known to be the apply's own. What such
// a journal says has happened, but its Terraform may be alive.
func (l Ledger) TakeInCopiedJournal(log journal.Journal, rescued *Snapshot) Ledger {
	before, _ := l.Receipt.run(l.Apply.Run)
	l = l.TakeInJournal(log, rescued)
	if run, unsettled := l.Receipt.run(l.Apply.Run); unsettled {
		run.Ended = before.Ended
		l.Receipt = l.Receipt.with(run)
	}
	return l
}

// withoutFinishedApply forgets an apply whose journal has been read and whose run is settled.
// No rescued state still needs it, since the guard deals with those before it verifies a state.
func (l Ledger) withoutFinishedApply() Ledger {
	if l.Apply.Stage == JournalRead && !l.Receipt.HasUnsettled(l.Apply.Run) {
		l.Apply = Apply{}
	}
	return l
}
