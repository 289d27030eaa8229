package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Incident is trouble that a person may have to decide on. The root package's
// IncidentError describes its fields.
type Incident struct { //nolint:errname // the rules return it as a finding, not only as an error
	Reason          fault.Reason
	Token           string
	Owner, Path     string
	Addresses       []string
	IDs             map[string]string
	StackTrace      string
	Problem, Remedy string
	// Cause is the failure that led to the incident, if this call saw one.
	Cause error
}

func (i *Incident) Error() string {
	message := fmt.Sprintf("%s. %s by accepting %s", i.Problem, i.Remedy, i.Token)
	if i.Cause != nil {
		return message + "\n" + i.Cause.Error()
	}
	// The first line of a stack trace only names the provider, so the next one is shown.
	_, trace, _ := strings.Cut(i.StackTrace, "\n")
	panicLine, _, _ := strings.Cut(strings.TrimSpace(trace), "\n")
	if panicLine != "" {
		return message + "\nThe provider crashed: " + panicLine
	}
	return message
}

// Unwrap returns the reason, and the cause.
func (i *Incident) Unwrap() []error {
	if i.Cause == nil {
		return []error{i.Reason}
	}
	return []error{i.Reason, i.Cause}
}

// Verdict is the result of a check.
type Verdict struct {
	// Incident is the first incident that the caller has not accepted, or nil.
	Incident *Incident
	// LooksWrong is set if there was any incident, accepted or not, or the state is older
	// than one seen before. A stale read can cause either, so it is worth reading again.
	LooksWrong bool
	// MayBeRunning is set if objects are missing from the state, and the apply that
	// was to create them may still be at work on another machine.
	MayBeRunning bool
	// Notices tell the caller what the check has let pass.
	Notices []string
}

// judge adds an incident, which may be nil, to a verdict. If the caller has accepted the
// incident's token, it becomes only a notice.
func (l Ledger) judge(verdict Verdict, incident *Incident) Verdict {
	if incident == nil {
		return verdict
	}
	verdict.LooksWrong = true
	if slices.Contains(l.accepted, incident.Token) && !l.onlyLooks {
		verdict.Notices = append(verdict.Notices, fmt.Sprintf("going on, as %s was accepted: %s", incident.Token, incident.Problem))
	} else {
		verdict.Incident = incident
	}
	return verdict
}

// OnlyLooking returns the ledger of a call that spends no token.
func (l Ledger) OnlyLooking() Ledger {
	l.onlyLooks = true
	return l
}

// Previews reports whether a call that only looks has been given the incident's token.
func (l Ledger) Previews(incident *Incident) bool {
	return l.onlyLooks && slices.Contains(l.accepted, incident.Token)
}

// Preview returns the verdict that the caller's tokens would get in a call that accepts them.
func (l Ledger) Preview(now Snapshot) Verdict {
	l.onlyLooks = false
	_, verdict := l.Verify(now)
	return verdict
}

// token names an incident by all the facts that a person was shown.
func (l Ledger) token(kind string, facts ...string) string {
	return kind + "-" + text.Digest(l.Receipt.Owner, text.Digest(facts...))
}

// SomeOf joins a list for a message, and only counts the items after the first twenty.
func SomeOf(items []string) string {
	const most = 20
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
