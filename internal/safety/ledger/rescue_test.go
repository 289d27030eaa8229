package ledger_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

func TestWhatBecomesOfARescuedState(t *testing.T) {
	base, rescued := state(3, "a=1", "b=2"), state(5, "a=1", "c=3")
	l := applying(t, base, plan("delete b", "create c")).TakeInJournal(journal.Journal{Whole: true, Unsaved: true, Creates: creates{"c": made}}, &rescued)
	for name, c := range map[string]struct {
		now    ledger.Snapshot
		want   ledger.Decision
		serial uint64
	}{
		"the state that it grew from":   {base, ledger.Push, 4},
		"a file that is torn or gone":   {noState, ledger.Push, 6},
		"a rollback":                    {state(2, "a=1"), ledger.Push, 4},
		"a state saved on the way":      {state(4, "a=1", "b=2", "c=3"), ledger.Push, 5},
		"such a one at an equal serial": {state(5, "a=1"), ledger.Push, 6},
		"an earlier try":                {state(6, "a=1", "c=3"), ledger.Stored, 0},
		"another run's object":          {state(4, "a=1", "c=9"), ledger.Conflict, 0},
		"a later state":                 {state(6, "a=1"), ledger.Conflict, 0},
		"another owner":                 {changed(state(4, "a=1"), func(s *ledger.Snapshot) { s.Owner = "x" }), ledger.Conflict, 0},
		"an unrelated state":            {changed(base, func(s *ledger.Snapshot) { s.Lineage = "M" }), ledger.Conflict, 0},
	} {
		_, verdict := l.VerifyPlace(rescued, c.now)
		assert.Nil(t, verdict.Incident, name)
		if assert.Equal(t, c.want, l.Rescue(l.Apply, rescued, c.now), name); c.want == ledger.Push {
			assert.Equal(t, c.serial, l.SerialToPush(l.Apply, rescued, c.now), name)
		}
	}
	_, verdict := l.VerifyPlace(rescued, changed(noState, func(s *ledger.Snapshot) { s.Backend = "typo" }))
	assert.Equal(t, fault.BackendChanged, verdict.Incident.Reason)
	assert.Equal(t, []string{"c"}, unknown(l, state(4, "a=1", "c=9")))
	assert.False(t, l.Saved(rescued).Receipt.Runs[0].Unsaved)

	elsewhere := ledger.Open(id, l.Receipt, ledger.LocalFacts{}, nil)
	elsewhere = pass(t, accepting(elsewhere, incident(t, elsewhere, base).Token), base)
	assert.Equal(t, ledger.Superseded, ledger.Open(id, elsewhere.Receipt, l.LocalFacts, nil).Rescue(l.Apply, rescued, base))
	torn := changed(noState, func(s *ledger.Snapshot) { s.Torn = true })
	assert.Equal(t, ledger.Push, ledger.Open(id, elsewhere.Receipt, l.LocalFacts, nil).Rescue(l.Apply, rescued, torn))
	assert.Equal(t, ledger.Superseded, ledger.Open(id, pass(t, elsewhere, state(4, "a=1")).Receipt, l.LocalFacts, nil).Rescue(l.Apply, rescued, torn))
	assert.Equal(t, ledger.Conflict, ledger.Open(id, elsewhere.Receipt, ledger.LocalFacts{}, nil).Rescue(ledger.Apply{}, rescued, noState), "no run is waiting for it")

	withoutRecord := ledger.Open(id, l.Receipt, ledger.LocalFacts{}, nil)
	assert.Equal(t, ledger.Push, withoutRecord.Rescue(ledger.Apply{}, rescued, state(4, "a=1")))
	killed := begin(elsewhere, "killed", plan("create c"), base).Start().TakeInJournal(journal.Journal{}, nil)
	assert.Equal(t, ledger.Conflict, ledger.Open(id, killed.Receipt, ledger.LocalFacts{}, nil).Rescue(ledger.Apply{}, rescued, state(4, "a=1")))

	token := l.NotSaved("file", rescued, nil).Incident.Token
	assert.Nil(t, accepting(l, token).NotSaved("file", rescued, nil).Incident)
	assert.NotNil(t, begin(accepting(l, token), "later", plan(), base).NotSaved("file", rescued, nil).Incident)
}

func TestTheStepsOfAMove(t *testing.T) {
	l := knowing(t, noState)
	closed := func(s ledger.Snapshot) ledger.Snapshot {
		s.Owner = l.MovedNote("here")
		return s
	}
	source := state(3, "a=1")
	for name, c := range map[string]struct {
		from, to ledger.Snapshot
		want     ledger.MoveStep
		reason   fault.Reason
	}{
		"the start":              {from: source, to: noState, want: ledger.CloseSource},
		"closed":                 {from: closed(source), to: noState, want: ledger.FillDestination},
		"back to where it was":   {from: closed(source), to: closed(state(9)), want: ledger.FillDestination},
		"arrived, and gone on":   {from: closed(source), to: state(7, "b=2"), want: ledger.EmptySource},
		"finished":               {from: closed(state(4)), to: source, want: ledger.Moved},
		"lost after its arrival": {from: closed(state(4)), to: noState, reason: fault.StateLost},
		"a fork":                 {from: source, to: state(3, "a=2"), reason: fault.StateOwned},
		"an unrelated state":     {from: source, to: changed(source, func(s *ledger.Snapshot) { s.Lineage = "M" }), reason: fault.StateOwned},
	} {
		step, err := l.NextMoveStep(c.from, c.to)
		assert.Equal(t, c.reason, fault.Of(err), name)
		assert.Equal(t, c.want, step, name)
	}
}

func TestASnapshotKeepsTheOwnerApart(t *testing.T) {
	snapshot := func(document string) ledger.Snapshot {
		parsed, err := statefile.Parse([]byte(document))
		require.NoError(t, err)
		return ledger.SnapshotOf(parsed)
	}
	owned := snapshot(`{"version": 4, "serial": 2, "lineage": "L", "outputs": {"tfsafe_owner": {"value": "me"}}}`)
	assert.Equal(t, []bool{true, false}, []bool{owned.HoldsOnlyOwner(), owned.Empty()})
	assert.Equal(t, "me", owned.Owner)
	assert.False(t, snapshot(`{"version": 4, "outputs": {"o": {"value": 1}}}`).HoldsOnlyOwner())
	assert.False(t, snapshot(`{"version": 4, "resources": [{"mode": "data", "instances": [{}]}]}`).HoldsOnlyOwner())
	assert.True(t, snapshot("").Same(snapshot(`{"version": 4, "lineage": "made up"}`)))
	assert.False(t, state(1, "a=1").Same(state(1, "a=2")))
}

func TestTheRescuedStateOfAnImportIsStored(t *testing.T) {
	before := state(1)
	inDoubt := applying(t, before, plan("create a")).TakeInJournal(journal.Journal{}, nil)
	importsA := plan("import a")
	importsA.Changes[0].Imported = true
	l := begin(inDoubt, "import", importsA, before)
	assert.Equal(t, ledger.Push, l.Rescue(l.Apply, state(2, "a=1"), before))

	l = begin(inDoubt, "another", plan("update b"), before)
	assert.Equal(t, ledger.Conflict, l.Rescue(l.Apply, state(2, "a=1"), before))
}
