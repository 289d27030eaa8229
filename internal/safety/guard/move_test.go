package guard_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

func TestAMoveThatFailsLeavesNoForkAndCanBeRepeated(t *testing.T) {
	for name, spoil := range map[string]func(from, to *store){
		"the source cannot be read":         func(from, _ *store) { from.readErr = errBroken },
		"the source cannot be written":      func(from, _ *store) { from.pushErr = errBroken },
		"the destination cannot be read":    func(_, to *store) { to.readErr = errBroken },
		"the destination cannot be written": func(_, to *store) { to.pushErr = errBroken },
		"the destination drops the state":   func(_, to *store) { to.dropsPushes = true },
	} {
		s, to := newSite(t, state(3, "a")), &store{name: "there", state: noState()}
		spoil(s.store, to)
		_, err := s.guard().Move(t.Context(), s.store, to)
		require.Error(t, err, name)
		assert.Len(t, s.state.Objects, 1, name)
		assert.False(t, s.state.Owner == id && to.state.Owner == id, name)

		s.store, to = &store{name: "here", state: s.state}, &store{name: "there", state: to.state}
		for range 2 {
			moved, err := s.guard().Move(t.Context(), s.store, to)
			require.NoError(t, err, name)
			assert.Len(t, moved.State().Objects, 1, name)
			assert.Equal(t, id, to.state.Owner, name)
			assert.Empty(t, s.state.Objects, name)
			assert.ErrorContains(t, s.check(t), "has been moved", name)
		}
	}
}

func TestAMoveToTheSameStateEmptiesNothing(t *testing.T) {
	s := newSite(t, state(3, "a"))
	_, err := s.guard().Move(t.Context(), s.store, s.store)
	require.NoError(t, err)
	assert.Len(t, s.state.Objects, 1)
	assert.NoError(t, s.check(t))
}

// noted returns the state with the note of a move to that backend.
func noted(s guard.State, to string) guard.State {
	s.Owner = ledger.Open(id, ledger.Receipt{}, ledger.LocalFacts{}, nil).MovedNote(to)
	return s
}

func TestOneStaleReadDoesNotRefuseAMove(t *testing.T) {
	s := newSite(t, state(3, "a"))
	to := &store{name: "there", state: noState(), stale: []guard.State{state(1, "b")}}
	_, err := s.guard().Move(t.Context(), s.store, to)
	require.NoError(t, err)
	assert.Len(t, to.state.Objects, 1)
}

func TestAnOutdatedSourceDoesNotReplaceALaterDestination(t *testing.T) {
	s := newSite(t, state(1, "a"))
	s.state = noted(state(2, "a"), "there")
	to := &store{name: "there", state: noted(state(5, "a", "b"), "here")}
	_, err := s.guard().Move(t.Context(), s.store, to)
	require.ErrorIs(t, err, fault.StateOwned)
	assert.Len(t, to.state.Objects, 2)
}

func TestAMoveThatWasOvertakenMakesNoSecondCopy(t *testing.T) {
	s := newSite(t, state(5, "a"))
	s.stale = slices.Repeat([]guard.State{noted(state(2, "a"), "there")}, 3)
	to := &store{name: "there", state: noted(state(5), "here")}
	_, err := s.guard().Move(t.Context(), s.store, to)
	require.ErrorContains(t, err, "call again")
	assert.Empty(t, to.state.Objects)
}

func TestOneStaleReadOfTheSourceMisleadsNoMove(t *testing.T) {
	closed := newSite(t, state(1, "a"))
	closed.state = noted(state(2, "a"), "there")
	closed.stale = []guard.State{state(1, "a")}
	to := &store{name: "there", state: noState()}
	_, err := closed.guard().Move(t.Context(), closed.store, to)
	require.NoError(t, err)
	assert.Len(t, to.state.Objects, 1)

	inUseAgain := newSite(t, state(3, "a", "b"))
	inUseAgain.stale = []guard.State{noted(state(2, "a"), "there")}
	to = &store{name: "there", state: noState()}
	_, err = inUseAgain.guard().Move(t.Context(), inUseAgain.store, to)
	require.NoError(t, err)
	assert.Len(t, to.state.Objects, 2)
}

func TestRepeatingAMoveHidesNoRollback(t *testing.T) {
	s := newSite(t, state(6, "a", "b"))
	require.NoError(t, s.check(t))
	s.state = noted(state(2, "a"), "there")
	to := &store{name: "there", state: noState()}
	_, err := s.guard().Move(t.Context(), s.store, to)
	require.ErrorIs(t, err, fault.StateLost)
	assert.True(t, to.state.Empty())
}
