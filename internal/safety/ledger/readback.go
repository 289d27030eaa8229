package ledger

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

// Showing is how far a state shows an apply that succeeded. An apply can leave a state as it
// was, serial included: when it undoes drift, or when a provider plans a change that it never makes.
type Showing int

const (
	// Shown means that the state has all that can be expected of it.
	Shown Showing = iota
	// Unchanged means that the state is as before, which is unusual for this plan.
	Unchanged
	// UnchangedOutputs means that the state is as before, and the plan changed nothing but
	// outputs whose new values Terraform has not told.
	UnchangedOutputs
	// NotShown means that the state certainly lacks something that the apply did.
	NotShown
)

// Shows compares the state that was read back after the apply with the plan, the journal
// and the state before. The ledger must have taken in that journal.
func (l Ledger) Shows(intent Intent, log journal.Journal, before, now Snapshot) Showing {
	run, _ := l.justSaved(now).Receipt.run(l.Apply.Run)
	missing := run.missingFrom(redact.Finder(now.current()), now.Serial)
	if len(missing.Creates) > 0 || !intent.objectsShown(before, now) {
		return NotShown
	}
	hasUntoldOutput := false
	for _, output := range intent.Outputs {
		switch outputShown(output.Address, log, before, now) {
		case NotShown:
			return NotShown
		case UnchangedOutputs:
			hasUntoldOutput = true
		}
	}
	drift := intent.driftByAddress()
	altersState := func(change exec.Change) bool { return change.Action != exec.Invoke && drift[change.Address] == "" }
	switch {
	case now.Lineage != before.Lineage || now.Serial > before.Serial:
		return Shown
	case now.Serial < before.Serial:
		return NotShown
	case hasUntoldOutput && len(intent.Changes) == 0:
		return UnchangedOutputs
	case slices.ContainsFunc(intent.Changes, altersState):
		return Unchanged
	default:
		return Shown
	}
}

// outputShown is Shows for one output that the plan changes.
func outputShown(name string, log journal.Journal, before, now Snapshot) Showing {
	logged, listed := log.Outputs[name]
	withheld := listed && logged == nil // The journal lists a sensitive output without its value.
	value := now.Outputs[name]
	switch {
	case value == nil && !sameJSON(logged, nil):
		return NotShown
	case !sameJSON(before.Outputs[name], value):
		return Shown
	case log.Outputs == nil, withheld && value != nil:
		return UnchangedOutputs
	case withheld, !sameJSON(logged, value):
		return NotShown
	default:
		return Shown
	}
}

// VerifyReadBack is Verify for the state that is read straight after the apply.
func (l Ledger) VerifyReadBack(now Snapshot) (Ledger, Verdict) { return l.justSaved(now).Verify(now) }

// justSaved takes a new serial as the apply's own, so that a replacement counts even if
// it looks like the old object. Any later, somebody else could have written that serial.
func (l Ledger) justSaved(now Snapshot) Ledger {
	run, unsettled := l.Receipt.run(l.Apply.Run)
	if !unsettled {
		return l
	}
	run.Creates = maps.Clone(run.Creates)
	for address, create := range run.Creates {
		if create.FirstSerial != 0 && now.Serial >= create.FirstSerial {
			run.Creates[address] = Create{}
		}
	}
	l.Receipt = l.Receipt.with(run)
	return l
}

// objectsShown reports whether the state has what the plan moves or imports, and lacks
// what the plan deletes or forgets.
func (i Intent) objectsShown(before, now Snapshot) bool {
	changesAt := map[string]int{}
	for _, change := range i.Changes {
		changesAt[change.Address]++
	}
	for _, change := range i.Changes {
		countBefore := len(before.at(addressBefore(change)))
		countNow := len(now.at(change.Address))
		moved := change.MovedFrom != ""
		switch {
		case change.Action == exec.Delete, change.Action == exec.Forget:
			if moved && changesAt[change.MovedFrom] == 0 {
				countNow += len(now.at(change.MovedFrom))
			}
			// A deposed object shares its address, so objects are counted. The count says
			// nothing if another change can fill the place.
			stillThere := countNow > 0 && countNow >= countBefore
			if stillThere && changesAt[change.Address] == 1 && !i.Untargeted[change.Address] {
				return false
			}
		case change.Action == exec.Import, moved && countBefore > 0:
			if countNow == 0 {
				return false
			}
		}
	}
	return true
}

// sameJSON takes no value and null as the same, since a state keeps no null output.
func sameJSON(a, b json.RawMessage) bool {
	compactA, _ := json.Marshal(a)
	compactB, _ := json.Marshal(b)
	return bytes.Equal(compactA, compactB)
}
