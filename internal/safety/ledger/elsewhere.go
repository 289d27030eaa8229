package ledger

import (
	"fmt"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// GoneToken starts the token of [Ledger.VerifyFound], whose incident no move of the state cures.
const GoneToken = "gone"

// NotFound is an object that its provider has not found under other settings than it was last seen with.
type NotFound struct {
	// Address is as a caller may see it, and Settings is a digest of the new ones.
	Address, Settings string
}

// VerifyFound raises an incident for such objects, since they may well exist where the old settings led.
// Its token dies with the state's serial.
func (l Ledger) VerifyFound(now Snapshot, objects []NotFound) Verdict {
	if len(objects) == 0 {
		return Verdict{}
	}
	incident := &Incident{
		Reason: fault.BackendChanged,
		Remedy: "Change the settings back, and to move the objects, destroy them there first. Or take them for gone, and leave behind any that exist,",
	}
	facts := []string{now.Backend, now.Lineage, strconv.FormatUint(now.Serial, 10)}
	for _, object := range objects {
		incident.Addresses = append(incident.Addresses, object.Address)
		facts = append(facts, object.Address, object.Settings)
	}
	incident.Token = l.token(GoneToken, facts...)
	incident.Problem = fmt.Sprintf("a provider's settings have changed, as to another region, account or cluster, and it no longer finds %s",
		SomeOf(incident.Addresses))
	return l.judge(Verdict{}, incident)
}

// OwnBlock is the state that a module's backend block names, where the caller's backend has taken that block's place.
type OwnBlock struct {
	// Type is empty if there is no such state.
	Type, Identity string
}

// VerifyFirstUse raises an incident for a state that has never held anything, while the module's own may track its objects.
func (l Ledger) VerifyFirstUse(now Snapshot, own OwnBlock) Verdict {
	if own.Type == "" || !now.Empty() || now.Serial > 1 {
		return Verdict{}
	}
	return l.judge(Verdict{}, &Incident{
		Reason: fault.BackendChanged,
		Token:  l.token("start-over", now.Backend, own.Identity),
		Problem: fmt.Sprintf("the deployment's backend holds no state, and takes the place of the module's own %s block, "+
			"whose state may track the objects already", own.Type),
		Remedy: "Leave out the backend's type to use that state, or move it here, or create everything anew",
	})
}
