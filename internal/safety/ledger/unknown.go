package ledger

import (
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
)

// verifyCreates settles every run, unless one may have made an object that the
// state does not have.
func (l Ledger) verifyCreates(now Snapshot, v Verdict) (Ledger, Verdict) {
	if len(l.Receipt.Runs) == 0 {
		return l.withoutFinishedApply(), v
	}
	find := redact.Finder(now.current())
	for _, run := range l.Receipt.Runs {
		run = run.missingFrom(find, now.Serial)
		if v.MayBeRunning = v.MayBeRunning || !run.Ended && len(run.Creates) > 0; len(run.leftOutside()) > 0 {
			l.Receipt = l.Receipt.with(run)
			continue
		}
		switch l.Receipt = l.Receipt.givingUpOn(run); {
		case len(run.Creates) > 0:
			v.Notices = append(v.Notices, "an earlier apply may have made "+SomeOf(slices.Sorted(maps.Keys(run.Creates)))+
				" without the state getting to know; such objects exist nowhere else, so the plan makes them anew")
		case run.Unsaved:
			v.Notices = append(v.Notices, "the last apply's state was not stored, but lacks no object: the plan will catch up with it")
		}
	}
	if len(l.Receipt.Runs) > 0 && l.passes(&v, l.outcomeUnknown()) {
		for _, run := range l.Receipt.Runs {
			l.Receipt = l.Receipt.givingUpOn(run)
		}
	}
	return l.withoutFinishedApply(), v
}

// givingUpOn settles a run, whether or not it is over.
func (r Receipt) givingUpOn(run Run) Receipt {
	r.State.MayHaveLiveWriter = r.State.MayHaveLiveWriter || !run.Ended
	return r.settling(run.ID)
}

func (l Ledger) outcomeUnknown() *Incident {
	incident := &Incident{Reason: fault.OutcomeUnknown, Remedy: "Look for those objects, import (Imports, --import) or delete any that exist, then go on"}
	var runs, described []string
	unsaved := false
	for _, run := range l.Receipt.Runs {
		runs, unsaved = append(runs, run.ID), unsaved || run.Unsaved
		incident.Addresses = append(incident.Addresses, run.leftOutside()...)
		if run.ID == l.Apply.Run {
			incident.StackTrace = l.Apply.StackTrace
		}
	}
	slices.Sort(runs)
	slices.Sort(incident.Addresses)
	incident.Addresses = slices.Compact(incident.Addresses)
	incident.Token = l.token("unknown", append(runs, incident.Addresses...)...)
	incident.IDs = maps.Clone(l.ids)
	maps.DeleteFunc(incident.IDs, func(address, _ string) bool { return !slices.Contains(incident.Addresses, address) })
	for _, address := range incident.Addresses {
		if id, known := incident.IDs[address]; known {
			address += " (made, with the id " + id + ")"
		}
		described = append(described, address)
	}
	incident.Problem = "an apply may have created " + SomeOf(described) + " without the state getting to know"
	if unsaved {
		incident.Problem += " (the backend refused that state; the machine that ran the apply may still have it)"
	}
	return incident
}

// Allows reports whether a plan may be applied although the incident, an unknown outcome,
// still stands. It may if it imports every object in question, or else creates nothing.
func (i *Incident) Allows(intent Intent) bool {
	missing, creates := map[string]bool{}, false
	for _, address := range i.Addresses {
		missing[address] = true
	}
	for _, change := range intent.Changes {
		shown := intent.Shown(change.Address)
		switch {
		case change.Imported:
			delete(missing, shown)
		case change.MovedFrom != "" && missing[shown]: // it would pass for the object in question
			return false
		case Creates(change.Action):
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
