package guard_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
)

func TestAStaleReadIsReadAgain(t *testing.T) {
	s, old := newSite(t, state(2, "a", "b")), state(1, "a")
	s.stale = []guard.State{old, old}
	require.NoError(t, s.check(t))

	s.stale = []guard.State{old, noState(), old, old}
	assert.ErrorContains(t, s.check(t), "rolled back")

	for serial := range uint64(20) {
		other := state(serial, "a")
		other.Lineage = "M"
		s.stale = append(s.stale, other)
	}
	assert.Equal(t, fault.BackendUnreachable, fault.Of(s.check(t)))
}

func TestInspectingChangesNothing(t *testing.T) {
	s := newSite(t, state(2, "a"))
	g, before := s.guard(), s.record
	assert.Equal(t, fault.BackendChanged, fault.Of(g.Inspect(noState())))
	require.NoError(t, g.Inspect(state(3)))
	assert.True(t, before.Equal(s.record) && g.Receipt().Equal(before.Receipt))
	assert.False(t, g.TracksNothing())
}

func TestAPlanIsConfirmedAgainstTheCheckedState(t *testing.T) {
	s := newSite(t, state(1, "a"))
	checked, err := s.guard().Check(t.Context(), s.store)
	require.NoError(t, err)
	require.NoError(t, checked.Confirm(t.Context()))
	s.state = state(2, "a")
	assert.ErrorIs(t, checked.Confirm(t.Context()), guard.ErrStalePlan)
	assert.Equal(t, uint64(1), checked.State().Serial)
}

func TestALiveHolderComesBeforeAnUnknownOutcome(t *testing.T) {
	s := newSite(t, noState())
	var checkpointed ledger.Receipt
	w := work("create a", func() (guard.Ending, error) { return guard.Failed, errBroken })
	w.Checkpoint = func(receipt ledger.Receipt) error {
		checkpointed = receipt
		return nil
	}
	s.holder = fault.StateLocked
	_, err := s.apply(t, w)
	assert.Equal(t, fault.OutcomeUnknown, fault.Of(err), "on its own machine the holder is known to be dead")
	require.ErrorIs(t, err, errBroken)

	elsewhere := &site{store: s.store, shelves: s.shelves, record: ledger.LocalFacts{Receipt: checkpointed}}
	assert.Equal(t, fault.StateLocked, fault.Of(elsewhere.check(t)))
	s.holder = nil
	assert.Equal(t, []string{"t.a"}, incidentIn(t, elsewhere.check(t)).Addresses)
}

func TestAnApplyThatNeverBeganLeavesNothingUnknown(t *testing.T) {
	for name, spoil := range map[string]func(*site, *guard.Work){
		"the checkpoint fails": func(_ *site, w *guard.Work) { w.Checkpoint = func(ledger.Receipt) error { return errBroken } },
		"the disk is full":     func(s *site, _ *guard.Work) { s.saveErr = errBroken },
		"the disk fills at the checkpoint": func(s *site, w *guard.Work) {
			w.Checkpoint = func(ledger.Receipt) error {
				s.saveErr = errBroken
				return nil
			}
		},
		"there is no room for the journal": func(_ *site, w *guard.Work) {
			w.Apply = func(*recording.Recorder) (guard.Ending, error) { return guard.NotStarted, errBroken }
		},
	} {
		s, w := newSite(t, noState()), work("create a", nil)
		spoil(s, &w)
		_, err := s.apply(t, w)
		require.ErrorIs(t, err, errBroken, name)
		s.saveErr = nil
		assert.NoError(t, s.check(t), name)
	}
}

func TestAnApplyIsNoSuccessUntilTheStateShowsIt(t *testing.T) {
	before, after := state(1, "a"), state(2, "a", "b")
	for staleReads, want := range map[int]fault.Reason{0: "", 2: "", 100: fault.BackendUnreachable} {
		s := newSite(t, before)
		outcome, err := s.apply(t, work("create b", func() (guard.Ending, error) {
			s.state, s.stale = after, slices.Repeat([]guard.State{before}, staleReads)
			return guard.Succeeded, nil
		}))
		assert.Equal(t, want, fault.Of(err))
		assert.Equal(t, want == "", outcome.Succeeded)
		s.stale = nil
		assert.NoError(t, s.check(t))
	}
}

func TestAnApplyMayLeaveTheStateAsItWas(t *testing.T) {
	held := state(1, "a")
	held.Outputs = map[string]json.RawMessage{"secret": json.RawMessage("1")}
	s, w := newSite(t, held), work("update a", func() (guard.Ending, error) { return guard.Succeeded, nil })
	_, err := s.apply(t, w)
	require.NoError(t, err)
	assert.Contains(t, s.notices, "left the state as it was")

	w.Intent.Plan = exec.Plan{Outputs: []exec.Change{{Address: "secret"}}}
	for _, differ := range []bool{false, true} {
		w.OutputsDiffer = func(context.Context) bool { return differ }
		outcome, _ := s.apply(t, w)
		assert.Equal(t, !differ, outcome.Succeeded)
	}
}

func TestTroubleAfterAnApplyKeepsItsCreatesPending(t *testing.T) {
	for name, spoil := range map[string]func(*site){
		"the backend": func(s *site) { s.readErr = errBroken },
		"the journal": func(s *site) { s.journalErr = errBroken },
		"the disk":    func(s *site) { s.saveErr = errBroken },
	} {
		for _, ending := range []guard.Ending{guard.Succeeded, guard.Failed} {
			s := newSite(t, noState())
			_, err := s.apply(t, work("create a", func() (guard.Ending, error) {
				spoil(s)
				return ending, nil
			}))
			require.ErrorIs(t, err, errBroken, name)
			s.readErr, s.journalErr, s.saveErr = nil, nil, nil
			assert.Equal(t, []string{"t.a"}, incidentIn(t, s.check(t)).Addresses, name)
		}
	}
}

func TestAHalfFailedDestroyKeepsTheOwner(t *testing.T) {
	for _, pushErr := range []error{nil, errBroken} {
		s := newSite(t, state(1, "a", "b"))
		outcome, err := s.apply(t, work("delete a", func() (guard.Ending, error) {
			s.state, s.pushErr = state(2, "b"), pushErr
			s.state.Owner = ""
			return guard.Failed, errBroken
		}))
		require.ErrorIs(t, err, errBroken)
		assert.Len(t, outcome.State.Objects, 1)
		assert.Equal(t, pushErr == nil, s.state.Owner == id)
		assert.Equal(t, pushErr != nil, s.notices != "")
	}
}

func TestProvidersArePinnedOnDisk(t *testing.T) {
	s, versions := newSite(t, noState()), map[string]string{"null": "1.0.0"}
	require.NoError(t, s.guard().Pin(versions, "", false))
	assert.Equal(t, versions, s.guard().Receipt().Providers)
}
