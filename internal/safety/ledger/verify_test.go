package ledger_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

var known = state(5, "a=1", "b=2")

var troubles = map[string]struct {
	found  ledger.Snapshot
	reason fault.Reason
}{
	"is gone":                  {noState, fault.StateLost},
	"from serial 5 to 4":       {state(4, "a=1"), fault.StateLost},
	"now tracks other objects": {state(5, "a=1"), fault.StateLost},
	"replaced by another":      {changed(known, func(s *ledger.Snapshot) { s.Lineage = "M" }), fault.StateLost},
	"has changed to one":       {changed(noState, func(s *ledger.Snapshot) { s.Backend, s.File = "typo", "/typo" }), fault.BackendChanged},
	`deployment "an other"`:    {changed(state(6, "a=1"), func(s *ledger.Snapshot) { s.Owner = "an%20other" }), fault.StateOwned},
	"a move of the state":      {changed(state(6, "a=1"), func(s *ledger.Snapshot) { s.Owner = "moved to x by y" }), fault.BackendChanged},
	"has been moved from here": {changed(state(2), func(s *ledger.Snapshot) { s.Owner = "moved to x by y" }), fault.BackendChanged},
}

func TestATokenAcceptsItsOwnIncidentAndNoOther(t *testing.T) {
	l := knowing(t, known)
	for name, trouble := range troubles {
		raised := incident(t, l, trouble.found)
		assert.Equal(t, trouble.reason, fault.Of(raised))
		assert.ErrorContains(t, raised, name)
		assert.ErrorContains(t, raised, raised.Token)
		for otherName, other := range troubles {
			_, verdict := accepting(l, " "+raised.Token+"\n").Verify(other.found)
			assert.Equal(t, name == otherName, verdict.Incident == nil, "the token of %q on %q", name, otherName)
			assert.True(t, verdict.LooksWrong)
		}
	}
}

func TestATokenIsDeadOnceItsIncidentHasPassed(t *testing.T) {
	for name, trouble := range troubles {
		l := knowing(t, known)
		questioned, verdict := l.Verify(trouble.found)
		token := verdict.Incident.Token
		assert.True(t, questioned.Receipt.Equal(l.Receipt), "an incident is no news")

		for how, recovered := range map[string]ledger.Ledger{
			"this machine saw it pass":       pass(t, questioned, known),
			"another machine was offered it": pass(t, ledger.Open(id, l.Receipt, ledger.LocalFacts{}, []string{token}), known),
		} {
			elsewhere := ledger.Open(id, recovered.Receipt, ledger.LocalFacts{}, []string{token})
			assert.NotEqual(t, token, incident(t, elsewhere, trouble.found).Token, "%s: %s", name, how)
		}
	}
}

func TestALeftoverTokenChangesTheReceiptOnce(t *testing.T) {
	once := pass(t, accepting(knowing(t, known), "old"), known)
	assert.True(t, pass(t, accepting(once, "old"), known).Equal(once.LocalFacts))
}

func TestATakeOverStaysAcceptedUntilItIsApplied(t *testing.T) {
	theirs := troubles[`deployment "an other"`].found
	l := knowing(t, noState)
	token := incident(t, l, theirs).Token
	for range 3 {
		l = pass(t, accepting(l, token), theirs)
	}
	assert.False(t, l.TracksNothing())
}

func TestOrdinaryStatesPass(t *testing.T) {
	l := knowing(t, known)
	assert.True(t, pass(t, l, known).Equal(l.LocalFacts))
	pass(t, l, state(6, "c=3"))
	pass(t, l, changed(known, func(s *ledger.Snapshot) { s.Owner = "" }))
	_, verdict := l.Verify(changed(known, func(s *ledger.Snapshot) { s.Backend = "an alias" }))
	assert.Equal(t, ledger.Verdict{Notices: []string{"the backend's settings have changed, and lead to the same state"}}, verdict)

	destroyed := pass(t, pass(t, l, state(6)), noState)
	assert.True(t, destroyed.TracksNothing())
	again := pass(t, destroyed, changed(state(1, "a=7"), func(s *ledger.Snapshot) { s.Lineage = "M" }))
	assert.Equal(t, again.Receipt.State, ledger.Open(id, l.Receipt, again.LocalFacts, nil).Receipt.State, "the first life's receipt is merely old")
}

func TestAStateFromBeforeADestroyIsReadAgain(t *testing.T) {
	_, verdict := pass(t, knowing(t, known), state(6)).Verify(known)
	assert.Equal(t, ledger.Verdict{LooksWrong: true}, verdict)
}

func TestAnIncidentNamesItsCause(t *testing.T) {
	cause := errors.New("apply failed")
	raised := ledger.Incident{Reason: fault.OutcomeUnknown, StackTrace: "Stack trace from the x plugin:\n\npanic: boom\nmore"}
	assert.ErrorContains(t, &raised, "The provider crashed: panic: boom")
	raised.Cause = cause
	require.ErrorIs(t, &raised, cause)
	assert.ErrorContains(t, &raised, "apply failed")
	assert.Contains(t, ledger.SomeOf(make([]string, 25)), "and 5 more")
}

func TestACopyWithObjectsUnderTheSameSerialProvesNoCreate(t *testing.T) {
	l := applying(t, state(3), plan("create a"))
	otherCopy := changed(state(3, "a=1"), func(s *ledger.Snapshot) { s.Backend = "there" })
	assert.Equal(t, []string{"a"}, unknown(l, otherCopy))
}
