package ledger

import (
	"maps"
	"slices"
)

// Allows reports whether a plan may be applied although the incident, an unknown outcome,
// still stands. It may if it imports every object in question, or else creates nothing.
func (i *Incident) Allows(plan Plan) bool {
	missing, creates := map[string]bool{}, false
	for _, address := range i.Addresses {
		missing[address] = true
	}
	for _, change := range plan.Changes {
		switch {
		case change.Imported:
			delete(missing, change.Shown)
		case change.MovedFrom != "" && missing[change.Shown]: // it would pass for the object in question
			return false
		case change.Action.creates():
			creates = true
		}
	}
	return len(missing) == 0 || !creates
}

// importing lets the object that is about to be imported settle a create, whatever
// else was known of that. Its address is empty until then.
func (r Receipt) importing(address string) Receipt {
	for _, run := range slices.Clone(r.Runs) {
		if _, pending := run.Creates[address]; pending {
			run.Creates = maps.Clone(run.Creates)
			run.Creates[address] = Create{}
			r = r.with(run)
		}
	}
	return r
}
