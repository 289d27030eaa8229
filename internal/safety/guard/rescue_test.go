package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// afterRefusal is a site whose apply created b, and could not save that.
func afterRefusal(t *testing.T) (s *site, token string) {
	s = newSite(t, state(1, "a"))
	_, err := s.apply(t, work("create b", func() (guard.Ending, error) {
		s.rescued, s.file = true, state(2, "a", "b")
		s.journal = journal.Journal{Whole: true, Unsaved: true, Creates: map[string]journal.Create{"t.b": {Outcome: journal.Made}}}
		return guard.Failed, errBroken
	}))
	require.Equal(t, fault.StateNotSaved, fault.Of(err))
	return s, incidentIn(t, err).Token
}

func TestARescuedStateIsStoredFirst(t *testing.T) {
	for name, prepare := range map[string]func(*site){
		"over the old state":               func(*site) {},
		"over a torn file":                 func(s *site) { s.state, s.readErr = noState(), statefile.ErrDamaged },
		"at an equal serial":               func(s *site) { s.file = state(1, "a", "b") },
		"after a try that lost its answer": func(s *site) { s.state, s.pushErr = state(3, "a", "b"), errBroken },
	} {
		s, _ := afterRefusal(t)
		prepare(s)
		require.NoError(t, s.check(t), name)
		assert.Len(t, s.state.Objects, 2, name)
		assert.Greater(t, s.state.Serial, uint64(1), name)
		assert.False(t, s.rescued || s.abandoned, name)
	}
}

func TestARescuedStateIsKeptUntilItIsStoredOrGivenUp(t *testing.T) {
	for name, spoil := range map[string]func(*site){
		"broken":           func(s *site) { s.pushErr = errBroken },
		"does not show it": func(s *site) { s.dropsPushes = true },
		"merge the two":    func(s *site) { s.state = state(2, "a", "c") },
	} {
		s, token := afterRefusal(t)
		spoil(s)
		err := s.check(t)
		assert.ErrorContains(t, err, name)
		assert.Equal(t, token, incidentIn(t, err).Token)
		assert.True(t, s.rescued)

		assert.Equal(t, []string{"t.b"}, incidentIn(t, s.check(t, token)).Addresses)
		assert.True(t, s.abandoned)
	}
}

func TestWhatElseCanStandInARescuedStatesWay(t *testing.T) {
	for name, c := range map[string]struct {
		spoil     func(*site)
		want      fault.Reason
		abandoned bool
	}{
		"a lock":              {func(s *site) { s.pushErr = fault.StateLocked }, fault.StateLocked, false},
		"an outage":           {func(s *site) { s.readErr = fault.BackendUnreachable }, fault.BackendUnreachable, false},
		"another backend":     {func(s *site) { s.name, s.state = "typo", noState() }, fault.BackendChanged, false},
		"it cannot be read":   {func(s *site) { s.fileErr = errBroken }, fault.StateNotSaved, false},
		"it has been cut":     {func(s *site) { s.fileErr = statefile.ErrDamaged }, fault.OutcomeUnknown, true},
		"it has been emptied": {func(s *site) { s.file = noState() }, fault.OutcomeUnknown, true},
		"it was accepted elsewhere": {func(s *site) {
			s.record.Receipt.Runs, s.record.Receipt.Settled = nil, []string{s.record.Apply.Run}
		}, "", true},
	} {
		s, _ := afterRefusal(t)
		c.spoil(s)
		assert.Equal(t, c.want, fault.Of(s.check(t)), name)
		assert.Equal(t, c.abandoned, s.abandoned, name)
		assert.Equal(t, !c.abandoned, s.rescued, name)
	}
}
