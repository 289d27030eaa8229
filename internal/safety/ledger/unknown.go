package ledger

import (
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
)

// verifyCreates settles every run, unless one may have made an object that the
// state does not have. It adds its findings to a verdict that has no incident yet.
func (l Ledger) verifyCreates(now Snapshot, verdict Verdict) (Ledger, Verdict) {
	if len(l.Receipt.Runs) == 0 {
		return l.withoutFinishedApply(), verdict
	}
	find := redact.Finder(now.current())
	for _, run := range l.Receipt.Runs {
		run = run.missingFrom(find, now.Serial)
		if !run.Ended && len(run.Creates) > 0 {
			verdict.MayBeRunning = true
		}
		if len(run.realAddresses()) > 0 {
			l.Receipt = l.Receipt.with(run)
			continue
		}
		l.Receipt = l.Receipt.settlingEvenIfAlive(run)
		switch {
		case len(run.Creates) > 0:
			verdict.Notices = append(verdict.Notices, "an earlier apply may have made "+SomeOf(slices.Sorted(maps.Keys(run.Creates)))+
				" without the state getting to know; such objects exist nowhere else, so the plan makes them anew")
		case run.Unsaved:
			verdict.Notices = append(verdict.Notices, "the last apply's state was not stored, but lacks no object: the plan will catch up with it")
		}
	}
	if len(l.Receipt.Runs) > 0 {
		verdict = l.judge(verdict, l.outcomeUnknown())
	}
	if verdict.Incident == nil {
		for _, run := range l.Receipt.Runs {
			l.Receipt = l.Receipt.settlingEvenIfAlive(run)
		}
	}
	return l.withoutFinishedApply(), verdict
}

// settlingEvenIfAlive settles a run, and notes if its Terraform may still write the state.
func (r Receipt) settlingEvenIfAlive(run Run) Receipt {
	if !run.Ended {
		r.State.MayHaveLiveWriter = true
	}
	return r.settling(run.ID)
}

// outcomeUnknown returns the incident that names what the unsettled runs may have created.
func (l Ledger) outcomeUnknown() *Incident {
	incident := &Incident{
		Reason: fault.OutcomeUnknown,
		Remedy: "Look for those objects, import (Imports, --import) or delete any that exist, then go on",
	}
	var runIDs []string
	for _, run := range l.Receipt.Runs {
		runIDs = append(runIDs, run.ID)
		incident.Addresses = append(incident.Addresses, run.realAddresses()...)
		if run.ID == l.Apply.Run {
			incident.StackTrace = l.Apply.StackTrace
		}
	}
	slices.Sort(runIDs)
	slices.Sort(incident.Addresses)
	incident.Addresses = slices.Compact(incident.Addresses)
	incident.Token = l.token("unknown", slices.Concat(runIDs, incident.Addresses)...)

	var described []string
	for _, address := range incident.Addresses {
		answer := l.answers[address]
		var facts []string
		if answer.ID != "" {
			if incident.IDs == nil {
				incident.IDs = map[string]string{}
			}
			incident.IDs[address] = answer.ID
			facts = append(facts, "with the id "+answer.ID)
		}
		if answer.Obstacle != "" {
			facts = append(facts, "but "+answer.Obstacle)
		}
		if facts != nil {
			address += " (made, " + strings.Join(facts, ", ") + ")"
		}
		described = append(described, address)
	}
	incident.Problem = "an apply may have created " + SomeOf(described) + " without the state getting to know"
	if slices.ContainsFunc(l.Receipt.Runs, func(run Run) bool { return run.Unsaved }) {
		incident.Problem += " (the backend refused that state; the machine that ran the apply may still have it)"
	}
	return incident
}

// Allows reports whether a plan may be applied although the incident, an unknown outcome,
// still stands. It may if it imports every object in question, or else creates nothing.
func (i *Incident) Allows(intent Intent) bool {
	missing := map[string]bool{}
	for _, address := range i.Addresses {
		missing[address] = true
	}
	creates := false
	for _, change := range intent.Changes {
		shown := intent.Shown(change.Address)
		switch {
		case change.Imported:
			delete(missing, shown)
		case change.MovedFrom != "" && missing[shown]:
			// The moved object would pass for the one in question.
			return false
		}
		if Creates(change.Action) {
			creates = true
		}
	}
	return len(missing) == 0 || !creates
}

// importing lets any object at the address prove a create there, whatever else was known of
// that create. This is safe because the address is empty until the import fills it.
func (r Receipt) importing(address string) Receipt {
	for _, run := range r.Runs {
		if _, ok := run.Creates[address]; ok {
			run.Creates = maps.Clone(run.Creates)
			run.Creates[address] = Create{}
			r = r.with(run)
		}
	}
	return r
}
