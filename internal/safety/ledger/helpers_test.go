package ledger_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

const id = "ns/app"

// state makes a snapshot of lineage L. Each object is "address=id", or "address~content"
// for one without an id, with a final "!" if it is tainted.
func state(serial uint64, objects ...string) ledger.Snapshot {
	s := ledger.Snapshot{Backend: "here", Lineage: "L", Serial: serial, Owner: id, Content: func() string { return fmt.Sprint(objects) }}
	s.Attributes = func(statefile.Object) string { return "" }
	for _, text := range slices.Sorted(slices.Values(objects)) {
		text, tainted := strings.CutSuffix(text, "!")
		at := strings.LastIndexAny(text, "=~")
		object := statefile.WithID(text[at+1:])
		if object.Address, object.HasID = text[:at], text[at] == '='; tainted {
			object.Fingerprint, object.Twin = object.Twin, object.Fingerprint
		}
		s.Objects = append(s.Objects, object)
	}
	return s
}

func changed(s ledger.Snapshot, change func(*ledger.Snapshot)) ledger.Snapshot {
	change(&s)
	return s
}

var noState = ledger.Snapshot{Backend: "here", Content: func() string { return "" }}

// knowing returns a ledger that has verified a state.
func knowing(t *testing.T, s ledger.Snapshot) ledger.Ledger {
	t.Helper()
	return pass(t, ledger.Open(id, ledger.Receipt{}, ledger.LocalFacts{}, nil), s)
}

func pass(t *testing.T, l ledger.Ledger, s ledger.Snapshot) ledger.Ledger {
	t.Helper()
	next, verdict := l.Verify(s)
	require.Nil(t, verdict.Incident)
	return next.After(l)
}

func incident(t *testing.T, l ledger.Ledger, s ledger.Snapshot) *ledger.Incident {
	t.Helper()
	_, verdict := l.Verify(s)
	require.NotNil(t, verdict.Incident)
	return verdict.Incident
}

// unknown returns the addresses that a state leaves in doubt.
func unknown(l ledger.Ledger, s ledger.Snapshot) []string {
	if _, verdict := l.Verify(s); verdict.Incident != nil {
		return verdict.Incident.Addresses
	}
	return nil
}

// accepting is the next call on the same machine.
func accepting(l ledger.Ledger, tokens ...string) ledger.Ledger {
	return ledger.Open(id, l.Receipt, l.LocalFacts, tokens)
}

// plan makes one from "action address", with an optional reason after that.
func plan(changes ...string) ledger.Intent {
	p := ledger.Intent{Shown: func(address string) string { return address }}
	for _, change := range changes {
		words := append(strings.Fields(change), "cannot_update")
		p.Changes = append(p.Changes, exec.Change{Action: exec.Action(words[0]), Address: words[1], Reason: words[2]})
	}
	return p
}

func applying(t *testing.T, before ledger.Snapshot, p ledger.Intent) ledger.Ledger {
	t.Helper()
	return begin(knowing(t, before), "run", p, before)
}

func begin(l ledger.Ledger, run string, p ledger.Intent, before ledger.Snapshot) ledger.Ledger {
	return l.Begin(run, p, before).Start().After(l)
}
