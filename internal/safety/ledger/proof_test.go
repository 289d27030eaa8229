package ledger_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

func TestWhichFilesAreAnApplysOwn(t *testing.T) {
	site := func(machine, boot, device, file string) ledger.Site {
		return ledger.Site{Machine: machine, Boot: boot, Device: device, File: file}
	}
	apply := site("host", "boot", "device", "file")
	for name, c := range map[string]struct {
		here ledger.Site
		own  bool
	}{
		"the same":                         {apply, true},
		"another pod on the node":          {site("other", "boot", "device", "file"), true},
		"after a restart":                  {site("host", "other", "other", "file"), true},
		"a copy on the machine":            {site("host", "boot", "device", "other"), false},
		"a copy on a machine of that name": {site("host", "other", "device", "other"), false},
		"a snapshot on the machine":        {site("host", "boot", "other", "file"), false},
		"a snapshot on another machine":    {site("other", "other", "device", "file"), false},
	} {
		assert.Equal(t, c.own, c.here.HasFilesOf(apply), name)
	}
	assert.False(t, site("other", "", "device", "file").HasFilesOf(site("host", "", "device", "file")), "no boot is known")
	assert.False(t, site("", "other", "device", "file").HasFilesOf(site("", "boot", "device", "file")), "no name is known")
}

// afterApplies returns the ledger of a machine that has settled that many more runs.
func afterApplies(l ledger.Ledger, count int, on ledger.Snapshot) ledger.Ledger {
	for i := range count {
		l = begin(l, "later-"+strconv.Itoa(i), plan(), on).Withdraw()
	}
	return l
}

func TestAnOldMachineRevivesNoSettledRun(t *testing.T) {
	before := state(1, "a=1")
	for _, earlier := range []int{0, 5, 40} {
		old := begin(afterApplies(knowing(t, before), earlier, before), "killed", plan("create b"), before)
		other := ledger.Open(id, old.Receipt, ledger.LocalFacts{}, nil)
		other = pass(t, accepting(other, incident(t, other, before).Token), before)
		for i := range 60 {
			other = begin(other, "since-"+strconv.Itoa(i), plan(), before).Withdraw()
			require.Empty(t, ledger.Open(id, other.Receipt, old.LocalFacts, nil).Receipt.Runs, "from the caller, after %d", i)
			require.Empty(t, old.Receipt.JoinStashed(other.Receipt).Runs, "from the stash, after %d", i)
			require.Empty(t, old.JoinBeside(old.Receipt, other.Receipt).Receipt.Runs, "from beside the state, after %d", i)
			require.Empty(t, old.Receipt.MergeOverlapping(other.Receipt).Runs, "from a paused call's copy in the stash, after %d", i)
		}
		run, _ := old.UnsettledRun("killed")
		recorded := ledger.RecordedRun{
			Apply: old.Apply, Checkpointed: run, Creates: map[string]ledger.RecordedCreate{"b": {Fate: ledger.Made}},
		}
		assert.Empty(t, other.TakeInRecording(recorded).Receipt.Runs, "from a recording alone")
	}
}

func TestARunIsNotTakenForForgottenByAReceiptThatNeverHadIt(t *testing.T) {
	before := state(1, "a=1")
	shared := afterApplies(knowing(t, before), 40, before)
	old := begin(shared, "killed", plan("create b"), before)
	unaware := begin(shared, "theirs", plan(), before).Withdraw()
	assert.Equal(t, []string{"b"}, unknown(ledger.Open(id, unaware.Receipt, old.LocalFacts, nil), before))

	anew := afterApplies(begin(knowing(t, before), "anew", plan(), before).Withdraw(), 100, before)
	assert.Equal(t, []string{"b"}, unknown(ledger.Open(id, anew.Receipt, old.LocalFacts, nil), before))
}

func TestAnUnsettledRunBelongsToItsBackend(t *testing.T) {
	moveAway := func(s *ledger.Snapshot) { s.Backend = "elsewhere" }
	mistyped := changed(noState, moveAway)
	killed := applying(t, noState, plan("create a"))
	stopped, verdict := killed.VerifyHome("run", mistyped)
	require.NotNil(t, verdict.Incident)
	assert.Equal(t, fault.BackendChanged, verdict.Incident.Reason)
	assert.Equal(t, []string{"a"}, verdict.Incident.Addresses)
	pass(t, accepting(stopped), state(1, "a=1"))

	_, verdict = killed.VerifyPlace(state(1, "a=1"), mistyped)
	require.NotNil(t, verdict.Incident, "nor does a rescued state go there")

	passed, _ := killed.VerifyState(mistyped)
	assert.Equal(t, ledger.Elsewhere, passed.Rescue(killed.Apply, state(1, "a=1"), mistyped), "nor after a call that had nothing to store")

	accepted, verdict := accepting(stopped, verdict.Incident.Token).VerifyHome("run", mistyped)
	assert.Nil(t, verdict.Incident)
	_, verdict = accepting(accepted).VerifyHome("run", mistyped)
	assert.Equal(t, ledger.Verdict{}, verdict, "the choice lasts")

	_, verdict = applying(t, state(1), plan("create a")).VerifyHome("run", changed(state(1), moveAway))
	assert.Equal(t, ledger.Verdict{}, verdict, "the lineage shows that it is the same state")
}

func TestOnlyTheLastSeenStateOrALaterOneReplacesATornFile(t *testing.T) {
	killed := applying(t, state(5, "a=1"), plan("create b"))
	assert.True(t, killed.CanGoBackTo(state(5, "a=1")))
	assert.True(t, killed.CanGoBackTo(state(6, "a=1", "b=2")))
	assert.False(t, killed.CanGoBackTo(state(4, "a=1")))
	assert.False(t, killed.CanGoBackTo(state(5, "a=other")))
	assert.False(t, killed.CanGoBackTo(changed(state(9, "a=1"), func(s *ledger.Snapshot) { s.Lineage = "other" })))
	assert.False(t, killed.CanGoBackTo(noState))
	assert.False(t, applying(t, state(5), plan("create b")).CanGoBackTo(state(4, "destroyed=1")))
	assert.False(t, applying(t, noState, plan("create b")).CanGoBackTo(state(4, "ancient=1")))

	assert.True(t, killed.MayHaveTorn("here"))
	assert.False(t, killed.MayHaveTorn("elsewhere"))
	assert.False(t, knowing(t, state(5, "a=1")).MayHaveTorn("here"))
}
