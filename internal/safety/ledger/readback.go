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

// Showing is how far a state shows an apply that succeeded.
type Showing int

// The answers. An apply can leave a state as it was, serial included: when it undoes
// drift, or when a provider plans a change that it never makes.
const (
	// Shown means that the state has all that can be expected of it.
	Shown Showing = iota
	// Unchanged means that it is as before, which is unusual for this plan.
	Unchanged
	// UnchangedOutputs means that it is as before, and the plan changed nothing but
	// outputs whose new values Terraform has not told.
	UnchangedOutputs
	// NotShown means that it certainly lacks something that the apply did.
	NotShown
)

// Shows compares the state read back after the apply, which Settle has taken in, with
// the plan and the state before it.
func (l Ledger) Shows(intent Intent, account journal.Journal, before, now Snapshot) Showing {
	run, _ := l.justSaved(now).Receipt.run(l.Apply.Run)
	if len(run.missingFrom(redact.Finder(now.current()), now.Serial).Creates) > 0 || !intent.objectsShown(before, now) {
		return NotShown
	}
	drift := intent.driftByAddress()
	untold := false
	for _, output := range intent.Outputs {
		name := output.Address
		told, exists := account.Outputs[name]
		had, has := before.Outputs[name], now.Outputs[name]
		switch {
		case has == nil && !sameJSON(told, nil):
			return NotShown
		case !sameJSON(had, has):
		case account.Outputs == nil || exists && told == nil && has != nil:
			untold = true
		case exists && told == nil, !sameJSON(told, has):
			return NotShown
		}
	}
	switch {
	case now.Lineage != before.Lineage || now.Serial > before.Serial:
		return Shown
	case now.Serial < before.Serial:
		return NotShown
	case untold && len(intent.Changes) == 0:
		return UnchangedOutputs
	case slices.ContainsFunc(intent.Changes, func(c exec.Change) bool { return c.Action != exec.Invoke && drift[c.Address] == "" }):
		return Unchanged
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

// objectsShown looks for what was moved or imported, and for what should be gone.
func (i Intent) objectsShown(before, now Snapshot) bool {
	changes := map[string]int{}
	for _, change := range i.Changes {
		changes[change.Address]++
	}
	return !slices.ContainsFunc(i.Changes, func(c exec.Change) bool {
		had, has := len(before.at(addressBefore(c))), len(now.at(c.Address))
		if c.Action == exec.Delete || c.Action == exec.Forget {
			if c.MovedFrom != "" && changes[c.MovedFrom] == 0 {
				has += len(now.at(c.MovedFrom))
			}
			// A deposed object shares its address, and another change can fill its place.
			return changes[c.Address] == 1 && has > 0 && has >= had
		}
		return (c.Action == exec.Import || c.MovedFrom != "" && had > 0) && has == 0
	})
}

// sameJSON takes no value and null as the same, since a state keeps no null output.
func sameJSON(a, b json.RawMessage) bool {
	compact := func(value json.RawMessage) []byte {
		compacted, _ := json.Marshal(value)
		return compacted
	}
	return bytes.Equal(compact(a), compact(b))
}
