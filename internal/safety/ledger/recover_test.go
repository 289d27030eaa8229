package ledger_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

// answered is the account of l's apply, whose provider has returned that object.
func answered(l ledger.Ledger, object string) ledger.RecordedRun {
	begun, _ := l.UnsettledRun(l.Apply.Run)
	made := state(0, object).Objects[0]
	return ledger.RecordedRun{Apply: l.Apply, Checkpointed: begun, Creates: map[string]ledger.RecordedCreate{
		made.Address: {Fate: ledger.Made, Object: made, ID: "its id", Writable: true},
	}}
}

func TestWhichObjectsAreRecovered(t *testing.T) {
	const recovered, named, present = "recovered", "named", "present"
	keepsOld := func(_ *ledger.RecordedRun, r *ledger.RecordedCreate) { r.KeepsOld = true }
	unmarked := func(s *ledger.Snapshot) { s.Owner = "" }
	deletesB := func(run *ledger.RecordedRun, r *ledger.RecordedCreate) {
		run.Changes = []ledger.RecordedChange{{Address: "t.b", OldFingerprint: r.Object.Fingerprint}}
	}
	for name, c := range map[string]struct {
		before, now ledger.Snapshot
		made, want  string
		adjust      func(*ledger.RecordedRun, *ledger.RecordedCreate)
	}{
		"a first create":                  {before: noState, now: noState, made: "t.a=2", want: recovered},
		"one that was saved on the way":   {before: state(1), now: state(2, "t.a=2"), made: "t.a=2", want: present},
		"one without an id that was":      {before: state(1), now: state(2, "t.a~spelt otherwise"), made: "t.a~2", want: present},
		"a replacement":                   {before: state(1, "t.a=1"), now: state(1, "t.a=1"), made: "t.a=2", want: recovered},
		"one that keeps its id":           {before: state(1, "t.a=1"), now: state(2, "t.a=1"), made: "t.a=1", want: recovered},
		"it might be deposed as its own":  {before: state(1, "t.a=1"), now: state(2, "t.a=1"), made: "t.a=1", want: named, adjust: keepsOld},
		"another's object is there":       {before: state(1), now: state(2, "t.a=9"), made: "t.a=2", want: named},
		"its id is elsewhere":             {before: state(1, "t.b=2"), now: state(1, "t.b=2"), made: "t.a=2", want: named},
		"its id was a deleted object's":   {before: state(1, "t.b=2"), now: state(1, "t.b=2"), made: "t.a=2", want: recovered, adjust: deletesB},
		"that object has been made again": {before: state(1, "t.b=2"), now: changed(state(2, "t.b=2"), unmarked), made: "u.a=2", want: named, adjust: deletesB},
		"its like is elsewhere":           {before: state(1), now: state(2, "t.b~2"), made: "t.a~2", want: named},
		"its id is that of another type":  {before: state(1, "u.b=2"), now: state(1, "u.b=2"), made: "t.a=2", want: recovered},
		"its provider is in doubt":        {before: noState, now: noState, made: "t.a=2", want: named, adjust: func(_ *ledger.RecordedRun, r *ledger.RecordedCreate) { r.Writable = false }},
		"a move has not been saved":       {before: state(1, "t.old=1"), now: state(1, "t.old=1"), made: "t.a=2", want: named, adjust: func(a *ledger.RecordedRun, _ *ledger.RecordedCreate) { a.MovedFrom = []string{"t.old"} }},
		"the state is older than the run": {before: state(3), now: state(2, "t.b=1"), made: "t.a=2", want: named},
	} {
		at := c.made[:len("t.a")]
		l := applying(t, c.before, plan("replace "+at))
		account := answered(l, c.made)
		if recorded := account.Creates[at]; c.adjust != nil {
			c.adjust(&account, &recorded)
			account.Creates[at] = recorded
		}
		l, recoveries := l.TakeInJournal(journal.Journal{}, nil).TakeInRecording(account).Recover(account, c.now, c.now)
		got := present
		if len(recoveries) > 0 {
			got = recovered
			stored := state(l.SerialToPush(account.Apply, c.now, c.now), c.made)
			assert.False(t, pass(t, l.Recovered("run", account.MadeAddresses(), stored), stored).Refreshed().Receipt.State.NeedsRefresh, name)
		} else if unknown(l, c.now) != nil {
			got = named
			assert.Equal(t, map[string]string{at: "its id"}, incident(t, l, c.now).IDs, name)
			assert.Equal(t, map[string]bool{at: true}, l.UnsettledAddresses(account), name)
		}
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, got == recovered, l.Receipt.State.NeedsRefresh, name)
	}
}

func TestAnObjectThatWasSavedDuringItsProvisionerIsTainted(t *testing.T) {
	for name, c := range map[string]struct {
		account journal.Journal
		held    string
		want    bool
	}{
		"it was cut off":        {journal.Journal{Whole: true, Creates: creates{"t.a": inFlight}}, "t.a=1", true},
		"it is tainted already": {journal.Journal{Whole: true, Creates: creates{"t.a": inFlight}}, "t.a=1!", false},
		"it has finished":       {journal.Journal{Whole: true, Creates: creates{"t.a": made}}, "t.a=1", false},
		"nothing is known":      {journal.Journal{Creates: creates{"t.a": inFlight}}, "t.a=1", false},
	} {
		l, now := applying(t, noState, plan("create t.a")), state(1, c.held)
		account := answered(l, "t.a=1")
		recorded := account.Creates["t.a"]
		recorded.Provisioned = true
		account.Creates["t.a"] = recorded
		_, recoveries := l.TakeInJournal(c.account, nil).Recover(account, now, now)
		assert.Equal(t, c.want, slices.Equal(recoveries, []ledger.Recovery{{Address: "t.a", Unprovisioned: true, Present: true}}), name)
	}
}

func TestTheSerialOfARecoveryProvesNoOtherReplacement(t *testing.T) {
	l := applying(t, state(1, "a~1"), plan("replace a", "create t.b"))
	stored := state(2, "a~1", "t.b=2")
	l = l.TakeInJournal(journal.Journal{Whole: true, Saved: true, Creates: creates{"a": made, "t.b": made}}, nil).Recovered("run", []string{"t.b"}, stored)
	_, verdict := l.VerifyReadBack(stored)
	assert.Equal(t, []string{"a"}, verdict.Incident.Addresses)
}

func TestARunThatAnotherStateHasSettledStaysUnsettled(t *testing.T) {
	l, recovered := applying(t, noState, plan("create a", "create b")), changed(state(1, "a=1"), func(s *ledger.Snapshot) { s.Lineage = "M" })
	elsewhere, _ := l.Verify(recovered)
	here := pass(t, l, state(1, "a=1", "b=2"))
	assert.Equal(t, []string{"b"}, unknown(ledger.Open(id, elsewhere.Receipt, here.LocalFacts, nil), recovered))
}

func TestThePlannedStateGetsWhatOnlyTheStoredOneHas(t *testing.T) {
	now, planned := state(1, "t.a=1"), state(1)
	l := applying(t, now, drifted(plan("create t.a"), exec.Delete))
	account := answered(l, "t.a=1")
	_, recoveries := l.TakeInJournal(succeeded(creates{"t.a": {Outcome: journal.Made, ID: "1"}}), nil).Recover(account, planned, now)
	assert.Len(t, recoveries, 1)
}

func TestARecoveredObjectNeverPassesForAnotherRuns(t *testing.T) {
	l := applying(t, noState, plan("create t.a"))
	account := answered(l, "t.a=1")
	_, recoveries := begin(l, "rival", plan("create t.a"), noState).Recover(account, noState, noState)
	assert.Empty(t, recoveries)
}

func TestTheJournalOutranksNotesThatLackACreate(t *testing.T) {
	l := applying(t, noState, plan("create a", "create b", "create c"))
	account := ledger.RecordedRun{Apply: l.Apply, Creates: map[string]ledger.RecordedCreate{"a": {Fate: ledger.NotMade}, "b": {Fate: ledger.NotMade}}}
	assert.Equal(t, []string{"a", "c"}, unknown(l.TakeInJournal(journal.Journal{Creates: creates{"a": made}}, nil).TakeInRecording(account), noState))
}

func TestAnObjectThatIsOnlyInTheStateIsNeverUnknown(t *testing.T) {
	p := plan("create random", "create real")
	p.StateOnly = map[string]bool{p.Changes[0].Address: true}
	l := applying(t, noState, p).TakeInJournal(journal.Journal{}, nil)
	assert.Equal(t, []string{"real"}, unknown(l, noState))
	_, verdict := l.Verify(state(1, "real=1"))
	assert.Nil(t, verdict.Incident)
	assert.Contains(t, verdict.Notices[0], "may have made random")
	decoded, err := ledger.Decode(l.Receipt.Encode(), id)
	assert.NoError(t, err)
	assert.True(t, decoded.Equal(l.Receipt))
}

func TestAnIDThatAPausedRunMayStoreProvesNothing(t *testing.T) {
	before := state(1, "a=1")
	paused := pass(t, ledger.Open(id, applying(t, before, plan()).Receipt, ledger.LocalFacts{}, nil), before)
	l := begin(paused, "later", drifted(plan("create a"), exec.Delete), before)
	assert.Equal(t, []string{"a"}, unknown(l, state(2, "a=drifted")))
}

func TestAReplacementIsRecoveredIntoAPlannedStateWithADriftedID(t *testing.T) {
	before := state(1, "t.old=1")
	moveAndReplace := plan("replace t.a")
	moveAndReplace.Changes[0].MovedFrom = "t.old"
	l := applying(t, before, moveAndReplace)
	recorded := answered(l, "t.a=2")
	recorded.MovedFrom = []string{"t.old"}

	_, recoveries := l.TakeInJournal(journal.Journal{}, nil).TakeInRecording(recorded).Recover(recorded, state(1, "t.a=drifted"), before)
	assert.Equal(t, []ledger.Recovery{{Address: "t.a"}}, recoveries)
}
