package guard_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

var original = ledger.Site{Machine: "host", Boot: "boot", Device: "device", File: "original"}

// copied is the same machine, with a copy of the disk as it is now.
func (s *site) copied(t *testing.T) *site {
	c := s.other(t)
	require.NoError(t, os.CopyFS(string(c.shelves.Disk.(recording.Dir)), os.DirFS(string(s.shelves.Disk.(recording.Dir)))))
	c.record = s.record
	c.journal = s.journal
	c.at = s.at
	c.at.File = "copy"
	return c
}

func TestACopyProvesNeitherDeathNorThatACreateNeverBegan(t *testing.T) {
	s := newSite(t, noState())
	s.at = original
	s.dieIn(t, "", 1, 1)
	c := s.copied(t)
	assert.ErrorIs(t, c.check(t), fault.StateLocked)
	assert.Error(t, s.holder)

	c.othersGone = true
	assert.Equal(t, []string{"t.b", "t.c"}, incidentIn(t, c.check(t)).Addresses)
	assert.NoError(t, s.holder)
	assert.Len(t, s.state.Objects, 1, "an answer is true in any copy")
}

func TestTheStashOutranksACopy(t *testing.T) {
	s := withStash(t)
	s.at = original
	alive := s.dieIn(t, "", 1, 1)
	c := s.copied(t)
	require.NoError(t, alive.Note(t.Context(), 1))
	c.othersGone = true
	assert.Equal(t, []string{"t.b"}, incidentIn(t, c.check(t)).Addresses)
}

func TestACopyOfAPreparedApplyDoesNotSettleIt(t *testing.T) {
	s := withStash(t)
	s.at = original
	var c *site
	w := work("create a", func() (guard.Ending, error) { return guard.Failed, errBroken })
	w.Checkpoint = func(ledger.Receipt) error {
		c = s.copied(t)
		return nil
	}
	_, err := s.apply(t, w)
	require.ErrorIs(t, err, fault.OutcomeUnknown)
	assert.Equal(t, []string{"t.a"}, incidentIn(t, c.check(t)).Addresses)
}

func TestAMistypedBackendGetsNothingUnlessThatIsAccepted(t *testing.T) {
	for _, accept := range []bool{false, true} {
		s := newSite(t, noState())
		s.dieIn(t, "", 2, 2)
		right := s.store
		s.store = &store{name: "mistyped", state: noState()}
		incident := incidentIn(t, s.check(t))
		assert.Equal(t, fault.BackendChanged, incident.Reason)
		assert.Empty(t, s.state.Objects)
		if accept {
			require.NoError(t, s.check(t, incident.Token))
		} else {
			s.store = right
			require.NoError(t, s.check(t))
		}
		assert.Len(t, s.state.Objects, 2)
	}
}

// tear leaves the state empty, with that backup beside it.
func (s *site) tear(backup guard.State) {
	backup.Backend = s.name
	s.state = noState()
	s.torn = &guard.TornFile{Backup: backup, Restore: func() error {
		s.state = backup
		s.torn = nil
		return nil
	}}
}

func TestATornStateGoesBackToItsBackupOnlyAfterAKill(t *testing.T) {
	s := newSite(t, state(3, "old"))
	s.tear(state(3, "old"))
	assert.Equal(t, fault.StateLost, incidentIn(t, s.check(t)).Reason, "no apply has emptied it")

	s = newSite(t, state(3, "old"))
	s.dieIn(t, "", 2, 2)
	s.tear(state(2))
	assert.Equal(t, fault.StateLost, incidentIn(t, s.check(t)).Reason, "the backup is from an earlier apply")
	s.tear(state(3, "old"))
	require.NoError(t, s.check(t))
	assert.Len(t, s.state.Objects, 3)
}

func TestWithoutARecordingWhatATornStateHasLostIsNamed(t *testing.T) {
	s := newSite(t, state(3, "old"))
	_, err := s.apply(t, work("create a", func() (guard.Ending, error) {
		s.journal = journal.Journal{Found: true, Whole: true, Creates: map[string]journal.Create{"t.a": {Outcome: journal.Made}}}
		s.tear(state(3, "old"))
		return guard.Failed, errBroken
	}))
	incident := incidentIn(t, err)
	assert.Equal(t, fault.OutcomeUnknown, incident.Reason)
	assert.Equal(t, []string{"t.a"}, incident.Addresses)
	assert.True(t, s.record.Receipt.State.NeedsRefresh, "the apply may have changed or deleted the old object")
}
