package ledger

import (
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Create is a create that may have happened, and what in a state would prove that its
// object is tracked. For the zero value that is any object at the address.
type Create struct {
	// OldFingerprint is the fingerprint of the object that was there. Only one with another id
	// proves a replacement.
	OldFingerprint string `json:"b,omitempty"`
	// Drifted is set if that object had changed outside Terraform, perhaps its id too.
	Drifted bool `json:"d,omitempty"`
	// MayRepeat is set if the new object can look just like the old one.
	MayRepeat bool `json:"r,omitempty"`
	// Unprovable is set if the state has gone on without this run, so that an object at
	// the address may be another's.
	Unprovable bool `json:"o,omitempty"`
	// NewFingerprint is the new object's fingerprint, where a rescued state or the journal has shown it.
	NewFingerprint string `json:"m,omitempty"`
	// FirstSerial is the first serial of a state that Terraform saved with the new object.
	FirstSerial uint64 `json:"f,omitempty"`
	// StateOnly is set if the object is nowhere but in the state, so that losing it does no harm.
	StateOnly bool `json:"s,omitempty"`
	// Finished is set if the journal has shown its end, which comes after any provisioners, and
	// CutOff if that shows Terraform to have died before it.
	Finished bool `json:"e,omitempty"`
	CutOff   bool `json:"c,omitempty"`
}

func (c Create) provedBy(object statefile.Object, serial uint64) bool {
	switch {
	case c.Unprovable:
		return false
	case c.NewFingerprint != "":
		return object.Is(c.NewFingerprint)
	case c.FirstSerial != 0:
		return serial >= c.FirstSerial && object.Fingerprint != c.OldFingerprint
	case c.OldFingerprint == "":
		return true
	default:
		return object.HasID && !c.Drifted && !object.Is(c.OldFingerprint)
	}
}

// saved is for an object that Terraform made and then saved, on top of the serial
// base. What is left to prove is that the backend has kept that state.
func (c Create) saved(made journal.Create, base uint64) Create {
	switch {
	case c.OldFingerprint == "", made.ID == "" && c.MayRepeat, made.ID != "" && statefile.WithID(made.ID).Is(c.OldFingerprint):
		// The state may be no different from before, and then keeps its serial.
		return Create{}
	case made.ID != "" && !c.Drifted:
		return Create{OldFingerprint: c.OldFingerprint}
	case made.ID != "":
		// Another run may store the old object under its drifted id.
		return Create{OldFingerprint: c.OldFingerprint, NewFingerprint: statefile.WithID(made.ID).Fingerprint}
	default:
		return Create{OldFingerprint: c.OldFingerprint, FirstSerial: base + 1}
	}
}

// missingFrom returns the run with only the creates that a state does not prove.
func (r Run) missingFrom(find func(address string) (statefile.Object, bool), serial uint64) Run {
	missing := map[string]Create{}
	for address, create := range r.Creates {
		if object, found := find(address); !found || !create.provedBy(object, serial) {
			missing[address] = create
		}
	}
	r.Creates = missing
	return r
}

// leftOutside returns the addresses whose objects would outlive their loss from the state.
func (r Run) leftOutside() (addresses []string) {
	for address, create := range r.Creates {
		if !create.StateOnly {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (r Run) overtaken() Run {
	creates := make(map[string]Create, len(r.Creates))
	for address, create := range r.Creates {
		create.Unprovable = true
		creates[address] = create
	}
	r.Creates = creates
	return r
}

func (r Receipt) overtaken() Receipt {
	for _, run := range r.Runs {
		r = r.with(run.overtaken())
	}
	return r
}
