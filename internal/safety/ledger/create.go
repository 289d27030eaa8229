package ledger

import (
	"maps"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Create is a create that may have happened. Its fields say what a state must hold to prove
// that the new object is tracked. For the zero value, any object at the address proves it.
type Create struct {
	// OldFingerprint identifies the object that is being replaced, which proves nothing.
	OldFingerprint string `json:"b,omitempty"`
	// Drifted is set if the old object had changed outside Terraform, so that even its id may differ.
	Drifted bool `json:"d,omitempty"`
	// MayRepeat is set if the new object can look just like the old one.
	MayRepeat bool `json:"r,omitempty"`
	// Unprovable is set if the state has gone on without this run. An object at the
	// address may then be another run's, so it proves nothing.
	Unprovable bool `json:"o,omitempty"`
	// NewFingerprint identifies the new object, if a rescued state, the journal or a recording has shown it.
	NewFingerprint string `json:"m,omitempty"`
	// FirstSerial is the lowest serial that a state with the new object can have, or 0 if that is not known.
	FirstSerial uint64 `json:"f,omitempty"`
	// StateOnly is set if the object is nowhere but in the state, so that losing it does no harm.
	StateOnly bool `json:"s,omitempty"`
	// Finished is set if the journal has shown the create's end, which comes after any provisioners.
	Finished bool `json:"e,omitempty"`
	// CutOff is set if the journal has shown that Terraform died before that end.
	CutOff bool `json:"c,omitempty"`
}

// unknownFingerprint stands for an old object that no state has shown at the address. No object has it.
const unknownFingerprint = "?"

// replacesImport reports whether the create, as it was at the checkpoint, replaces an object that its plan imports.
func (c Create) replacesImport() bool { return c.OldFingerprint == unknownFingerprint && c.MayRepeat }

// provedBy reports whether an object, in a state of that serial, is the one that the create made.
func (c Create) provedBy(object statefile.Object, serial uint64) bool {
	switch {
	case c.Unprovable:
		return false
	case c.NewFingerprint != "":
		return object.Is(c.NewFingerprint)
	case c.FirstSerial != 0:
		differs := c.OldFingerprint != unknownFingerprint && object.Fingerprint != c.OldFingerprint
		return serial >= c.FirstSerial && differs
	case c.OldFingerprint == "":
		return true
	default:
		return object.HasID && !c.Drifted && !object.Is(c.OldFingerprint)
	}
}

// saved returns what is left to prove of an object that Terraform made and then saved:
// that the backend has kept that state. isNewState is set if that certainly differs from the one before.
func (c Create) saved(logged journal.Create, baseSerial uint64, isNewState bool) Create {
	hasID := logged.ID != ""
	made := statefile.WithID(logged.ID)
	switch {
	case c.OldFingerprint == "":
		return Create{}
	case !hasID && c.MayRepeat && isNewState:
		// The old object may look just like the new one, so only the serial tells.
		return Create{FirstSerial: baseSerial + 1}
	case !hasID && c.MayRepeat, hasID && made.Is(c.OldFingerprint):
		// The state may be no different from before, and then keeps its serial.
		return Create{}
	case !hasID:
		return Create{OldFingerprint: c.OldFingerprint, FirstSerial: baseSerial + 1}
	case c.Drifted:
		// Another run may store the old object under its drifted id, so only the new id counts.
		return Create{OldFingerprint: c.OldFingerprint, NewFingerprint: made.Fingerprint}
	default:
		return Create{OldFingerprint: c.OldFingerprint}
	}
}

// fillsAnEmptyAddress reports whether the journal shows an object made where the state had none.
func (r Run) fillsAnEmptyAddress(findLogged func(address string) (journal.Create, bool)) bool {
	for address, create := range r.Creates {
		if logged, _ := findLogged(address); logged.Outcome == journal.Made && create.OldFingerprint == "" {
			return true
		}
	}
	return false
}

// missingFrom returns the run with only the creates that a state does not prove.
// find looks up an object in that state.
func (r Run) missingFrom(find func(address string) (statefile.Object, bool), serial uint64) Run {
	missing := map[string]Create{}
	for address, create := range r.Creates {
		object, found := find(address)
		if !found || !create.provedBy(object, serial) {
			missing[address] = create
		}
	}
	r.Creates = missing
	return r
}

// realAddresses returns the addresses whose objects would go on existing if the state lost them.
func (r Run) realAddresses() (addresses []string) {
	for address, create := range r.Creates {
		if !create.StateOnly {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// withUnprovable returns the run with Unprovable set to that value in each of its creates.
func (r Run) withUnprovable(unprovable bool) Run {
	r.Creates = maps.Clone(r.Creates)
	for address, create := range r.Creates {
		create.Unprovable = unprovable
		r.Creates[address] = create
	}
	return r
}

// provableIn clears Unprovable in each create whose new object is known, and is in the rescued state.
func (r Run) provableIn(rescued Snapshot) Run {
	find := redact.Finder(rescued.current())
	r.Creates = maps.Clone(r.Creates)
	for address, create := range r.Creates {
		object, found := find(address)
		if r.Unsaved && found && create.NewFingerprint != "" && object.Is(create.NewFingerprint) {
			create.Unprovable = false
			r.Creates[address] = create
		}
	}
	return r
}

// allUnprovable notes that the state has gone on without any of the unsettled runs.
func (r Receipt) allUnprovable() Receipt {
	for _, run := range r.Runs {
		r = r.with(run.withUnprovable(true))
	}
	return r
}
