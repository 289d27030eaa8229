package guard_test

import (
	"encoding/json"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// The creates of a recorded apply, of which a has a provisioner.
var recordedNames = []string{"a", "b", "c"}

// recorded is an apply of those whose Terraform takes the lock, has the first answered
// answered and begun begun, and then does what end says.
func (s *site) recorded(t *testing.T, key redact.Key, answered, begun int, end func(*recording.Recorder) (guard.Ending, error)) guard.Work {
	w := guard.Work{Checkpoint: func(ledger.Receipt) error { return nil }, Recording: &recording.Header{WrappedKey: []byte(key)}}
	w.Intent.Shown = unhidden
	for _, name := range recordedNames {
		w.Intent.Changes = append(w.Intent.Changes, exec.Change{Action: exec.Create, Address: "t." + name})
		w.Recording.Creates = append(w.Recording.Creates, recording.Create{Address: "t." + name, Provider: "p", Provisioned: name == "a"})
	}
	w.Apply = func(recorder *recording.Recorder) (guard.Ending, error) {
		s.holder, s.lock, s.journal = fault.StateLocked, "ours", journal.Journal{Found: true}
		recorder.NoteLock(t.Context(), s.lock)
		for i, name := range recordedNames[:begun] {
			require.NoError(t, recorder.Note(t.Context(), i))
			if plain, _ := json.Marshal(recording.Answer{Object: new(returned(name))}); i < answered {
				require.NoError(t, s.shelves.Disk.Put(t.Context(), recorder.AnswerName(i), key.Seal(plain)))
				recorder.StashAnswer(t.Context(), i, key.Seal(plain))
			}
		}
		return end(recorder)
	}
	return w
}

func killed(*recording.Recorder) (guard.Ending, error) { return guard.Failed, errBroken }

// dieIn runs work, whose host does not outlive its Terraform. It returns the run's recorder.
func (s *site) dieIn(t *testing.T, key redact.Key, answered, begun int) (recorder *recording.Recorder) {
	dead := make(chan struct{})
	go func() {
		defer close(dead)
		_, _ = s.apply(t, s.recorded(t, key, answered, begun, func(r *recording.Recorder) (guard.Ending, error) {
			recorder = r
			runtime.Goexit()
			return guard.Failed, nil
		}))
	}()
	<-dead
	return recorder
}

func withStash(t *testing.T) *site {
	s := newSite(t, noState())
	s.shelves.Stash, s.stash = recording.Dir(t.TempDir()), &receiptStash{receipts: guard.StashedReceipts{}}
	return s
}

// other is a new machine with the same backend and stash.
func (s *site) other(t *testing.T) *site {
	return &site{store: s.store, stash: s.stash, runs: 100, shelves: recording.DiskAndStash{Disk: recording.Dir(t.TempDir()), Stash: s.shelves.Stash}}
}

func (s *site) kept(t *testing.T) []string {
	runs, err := s.shelves.Runs(t.Context())
	require.NoError(t, err)
	return runs
}

func TestTheCallThatSeesAKillRecovers(t *testing.T) {
	s := withStash(t)
	outcome, err := s.apply(t, s.recorded(t, "key", 2, 2, killed))
	require.Equal(t, errBroken, err)
	assert.Len(t, outcome.State.Objects, 2)
	assert.Equal(t, "recovered t.a true\nrecovered t.b false\n", s.notices)
	assert.NoError(t, s.holder)
	assert.True(t, s.other(t).guard().Receipt().State.NeedsRefresh)
	assert.Empty(t, s.kept(t))
}

func TestALostOrDamagedItemNeverShortensTheList(t *testing.T) {
	for item, want := range map[string][]string{
		"none": {"t.b"}, "answer-0": {"t.a", "t.b"}, "notes": {"t.a", "t.b", "t.c"}, "header": {"t.a", "t.b", "t.c"},
	} {
		for _, damage := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 9) }} {
			s := newSite(t, noState())
			s.dieIn(t, "", 1, 2)
			s.holder = nil
			require.Equal(t, item != "none", damage(s.shelves.Disk.(recording.Dir).Path("run1."+item)) == nil)
			assert.Equal(t, want, incidentIn(t, s.check(t)).Addresses, item)
		}
	}
}

func TestALockIsFreedOnlyOnProofOfDeath(t *testing.T) {
	s := withStash(t)
	s.dieIn(t, "", 1, 1)
	s.journal = journal.Journal{}
	assert.ErrorIs(t, s.check(t), fault.StateLocked, "the journal, whose lock would tell, is gone")

	next := s.other(t)
	assert.ErrorIs(t, next.check(t), fault.StateLocked)
	next.othersGone, s.lock = true, "theirs"
	assert.ErrorIs(t, next.check(t), fault.StateLocked)
	s.lock = "ours"
	require.NoError(t, next.check(t))
	assert.Len(t, s.state.Objects, 1)
	assert.Empty(t, next.kept(t))
}

func TestALockThatASuccessHasLeftIsFreed(t *testing.T) {
	s := newSite(t, noState())
	outcome, err := s.apply(t, s.recorded(t, "", 3, 3, func(*recording.Recorder) (guard.Ending, error) {
		s.state = state(1, recordedNames...)
		return guard.Succeeded, fault.StateLocked
	}))
	require.NoError(t, err)
	assert.True(t, outcome.Succeeded)
	assert.NoError(t, s.holder)
}

func TestARunThatWasTakenForDeadBeginsNoCreate(t *testing.T) {
	s := withStash(t)
	paused := s.dieIn(t, "", 0, 0)
	s.holder = nil
	require.NoError(t, s.other(t).check(t))
	assert.ErrorContains(t, paused.Note(t.Context(), 0), "taken this apply for dead")
}

func TestARefusedStateIsStoredFromTheStash(t *testing.T) {
	s := withStash(t)
	_, err := s.apply(t, s.recorded(t, "", 1, 1, func(*recording.Recorder) (guard.Ending, error) {
		s.rescued, s.file = true, state(1, "a", "unrecorded")
		return guard.Failed, errBroken
	}))
	require.ErrorIs(t, err, fault.StateNotSaved)
	require.NoError(t, s.other(t).check(t))
	assert.Equal(t, s.file.Objects, s.state.Objects)
}

func TestARefusedStateInTheStashReplacesOneThatItsApplyTore(t *testing.T) {
	s := withStash(t)
	s.state = state(1, "old")
	_, err := s.apply(t, s.recorded(t, "", 1, 1, func(*recording.Recorder) (guard.Ending, error) {
		s.rescued = true
		s.file = state(2, "old", "a")
		s.state = noState()
		s.readErr = statefile.ErrDamaged
		return guard.Failed, errBroken
	}))
	require.ErrorIs(t, err, fault.StateNotSaved)

	s.fileErr = errBroken
	require.ErrorIs(t, s.other(t).check(t), statefile.ErrDamaged, "nothing less than the whole state replaces it")
	s.fileErr = nil
	require.NoError(t, s.other(t).check(t))
	assert.Equal(t, s.file.Objects, s.state.Objects)
}

func TestARecoveryThatTheBackendRefusesCanBeGivenUp(t *testing.T) {
	s := newSite(t, noState())
	s.dieIn(t, "", 1, 1)
	s.pushErr = fault.StateLocked
	assert.Equal(t, fault.StateLocked, s.check(t))
	s.pushErr = errBroken
	refused := incidentIn(t, s.check(t))
	assert.Equal(t, fault.StateNotSaved, refused.Reason)
	assert.Equal(t, map[string]string{"t.a": "a"}, incidentIn(t, s.check(t, refused.Token)).IDs)
	assert.Equal(t, fault.OutcomeUnknown, incidentIn(t, s.check(t)).Reason)
}

func TestAnswersThatCannotBeDecryptedAreNamed(t *testing.T) {
	s := newSite(t, noState())
	s.dieIn(t, "key", 1, 1)
	s.fileErr = errBroken
	assert.Equal(t, []string{"t.a"}, incidentIn(t, s.check(t)).Addresses)
	assert.Contains(t, s.notices, "cannot be decrypted")
	s.fileErr = nil
	assert.NoError(t, s.check(t), "they have been kept")
}

func TestARunThatEveryReceiptHasLostIsStillRecovered(t *testing.T) {
	s := newSite(t, noState())
	s.dieIn(t, "", 1, 1)
	s.record = ledger.LocalFacts{}
	require.NoError(t, s.check(t))
	assert.Len(t, s.state.Objects, 1)
}

func TestACallThatAnotherMachineHasOvertakenLosesNoRun(t *testing.T) {
	s := withStash(t)
	slow := s.other(t).guard()
	s.dieIn(t, "", 1, 1)
	s.holder = nil
	_, err := slow.Check(t.Context(), s.store)
	assert.ErrorContains(t, err, "another machine has been at work")
	require.NoError(t, slow.StashReceipt(t.Context()))
	assert.True(t, s.other(t).guard().Receipt().Knows("run1"))

	require.NoError(t, slow.Purge(t.Context()))
	assert.Empty(t, s.other(t).kept(t))
}

func TestAnEarlierRunDoesNotKeepADeadLockFromBeingFreed(t *testing.T) {
	s := withStash(t)
	s.dieIn(t, "", 1, 1)
	earlier := ledger.Run{ID: "run0", Creates: map[string]ledger.Create{"t.z": {}}}
	s.record.Receipt.Runs = append(s.record.Receipt.Runs, earlier)
	_, err := s.other(t).shelves.Begin(t.Context(), recording.Header{Run: earlier, Machine: "another"}, nil)
	require.NoError(t, err)

	assert.NotErrorIs(t, s.check(t), fault.StateLocked)
	assert.NoError(t, s.holder)
}
