package ledger_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

type creates = map[string]journal.Create

var (
	made, failed, inFlight = journal.Create{Outcome: journal.Made}, journal.Create{Outcome: journal.Failed}, journal.Create{}
)

func succeeded(logged creates) journal.Journal {
	return journal.Journal{Whole: true, Ended: true, Saved: true, Succeeded: true, Creates: logged}
}

func drifted(p ledger.Intent, action exec.Action) ledger.Intent {
	p.Drift = []exec.Change{{Address: "a", Action: action}}
	return p
}

func TestOnlyAWholeJournalNarrowsTheCreates(t *testing.T) {
	before, logged := state(1), creates{"a": made, "b": failed, "c": inFlight}
	l := applying(t, before, plan("create a", "create b", "create c", "create d", "update e", "delete f", "unheard-of g"))
	rescuedWithB := state(2, "a=1", "b=2!")
	for name, c := range map[string]struct {
		account journal.Journal
		rescued *ledger.Snapshot
		want    []string
	}{
		"no journal":               {want: []string{"a", "b", "c", "d", "g"}},
		"a journal that is cut":    {account: journal.Journal{Creates: creates{"a": made}}, want: []string{"a", "b", "c", "d", "g"}},
		"a whole one":              {account: journal.Journal{Whole: true, Creates: logged}, want: []string{"a", "b", "c"}},
		"the state was saved":      {account: journal.Journal{Whole: true, Saved: true, Creates: logged}, want: []string{"a", "c"}},
		"it was rescued without b": {journal.Journal{Whole: true, Unsaved: true, Creates: logged}, new(state(2, "a=1")), []string{"a", "c"}},
		"it was rescued with b":    {journal.Journal{Whole: true, Unsaved: true, Creates: logged}, &rescuedWithB, []string{"a", "b", "c"}},
	} {
		assert.Equal(t, c.want, unknown(l.TakeInJournal(c.account, c.rescued), before), name)
	}
	assert.Empty(t, unknown(l.Withdraw(), before))
}

func TestWhatProvesAReplacement(t *testing.T) {
	replace := plan("replace a")
	moved := plan("replace a")
	moved.Changes[0].MovedFrom = "old"
	for name, c := range map[string]struct {
		before  string
		plan    ledger.Intent
		account journal.Journal
		now     ledger.Snapshot
		proved  bool
	}{
		"another id":                          {"a=1", replace, journal.Journal{}, state(2, "a=2"), true},
		"the same id":                         {"a=1", replace, journal.Journal{}, state(2, "a=1"), false},
		"only a taint":                        {"a=1", replace, journal.Journal{}, state(2, "a=1!"), false},
		"only the loss of a taint":            {"a=1!", replace, journal.Journal{}, state(2, "a=1"), false},
		"the old object, moved":               {"old=1", moved, journal.Journal{}, state(2, "a=1"), false},
		"a changed attribute":                 {"a~1", replace, journal.Journal{}, state(2, "a~2"), false},
		"an id that may have drifted":         {"a=1", drifted(replace, exec.Update), journal.Journal{}, state(2, "a=2"), false},
		"another id after a deletion by hand": {"a=1", drifted(plan("create a"), exec.Delete), journal.Journal{}, state(2, "a=2"), true},
		"a saved object without an id":        {"a~1", replace, succeeded(creates{"a": made}), state(2, "a~2"), true},
		"that object's write was lost":        {"a~1", replace, succeeded(creates{"a": made}), state(1, "a~1"), false},
		"and somebody else has written":       {"a~1", replace, succeeded(creates{"a": made}), state(2, "a~1"), false},
		"a saved object that keeps its id":    {"a=1", replace, succeeded(creates{"a": {Outcome: journal.Made, ID: "1"}}), state(1, "a=1"), true},
		"a new id that the state lacks":       {"a=1", replace, succeeded(creates{"a": {Outcome: journal.Made, ID: "2"}}), state(2, "a=1"), false},
		"a drifted id that another run saved": {"a=1", drifted(replace, exec.Update), succeeded(creates{"a": {Outcome: journal.Made, ID: "3"}}), state(2, "a=2"), false},
		"a saved object that may look alike":  {"a~1", plan("replace a replace_by_triggers"), succeeded(creates{"a": made}), state(1, "a~1"), true},
	} {
		l := applying(t, state(1, c.before), c.plan).TakeInJournal(c.account, nil)
		assert.Equal(t, c.proved, unknown(l, c.now) == nil, name)
	}
}

func TestAnotherStatesObjectProvesNothing(t *testing.T) {
	old := state(5, "a=1")
	gone := knowing(t, old)
	gone = pass(t, accepting(gone, incident(t, gone, noState).Token), noState)
	for name, c := range map[string]struct {
		l   ledger.Ledger
		now ledger.Snapshot
	}{
		"restored after a fresh start": {begin(gone, "run", plan("create a"), noState), old},
		"rolled back after a destroy":  {applying(t, state(6), plan("create a")), old},
		"in another backend":           {applying(t, noState, plan("create a")), changed(old, func(s *ledger.Snapshot) { s.Backend = "there" })},
	} {
		assert.Equal(t, []string{"a"}, unknown(c.l, c.now), name)
	}
}

func TestSecretsChangeNoDecision(t *testing.T) {
	const address = `a["hunter2"]`
	p := plan("create "+address, `create a["other"]`)
	p.Shown = redact.New([]string{"hunter2"}).Address
	l := applying(t, noState, p).TakeInJournal(journal.Journal{Whole: true, Creates: creates{address: inFlight}}, nil)
	assert.Equal(t, []string{p.Shown(address)}, unknown(l, noState))
	assert.Empty(t, unknown(l, state(1, address+"=imported")))
}

func TestAnUnknownOutcomeNeedsATokenForEveryAddress(t *testing.T) {
	l := applying(t, noState, plan("create a", "create b"))
	_, verdict := l.Verify(noState)
	assert.True(t, verdict.MayBeRunning)

	narrowed := l.TakeInJournal(journal.Journal{Whole: true, Unsaved: true, Creates: creates{"a": inFlight}, StackTrace: "panic"}, nil)
	_, verdict = narrowed.Verify(noState)
	assert.False(t, verdict.MayBeRunning)
	assert.Equal(t, "panic", verdict.Incident.StackTrace)
	assert.Equal(t, []string{"a", "b"}, unknown(accepting(l, verdict.Incident.Token), noState))
	assert.Equal(t, ledger.Apply{}, pass(t, accepting(narrowed, verdict.Incident.Token), noState).Apply)
}

func TestTheStateMustShowAnApplyThatSucceeded(t *testing.T) {
	outputs := func(value string) map[string]json.RawMessage {
		return map[string]json.RawMessage{"o": json.RawMessage(value)}
	}
	with := func(s ledger.Snapshot, value string) ledger.Snapshot {
		s.Outputs = outputs(value)
		return s
	}
	before, output, move := with(state(1, "a=1"), `{"v": 1}`), ledger.Intent{Plan: exec.Plan{Outputs: []exec.Change{{Address: "o"}}}}, plan("move b")
	movedDelete := plan("delete b")
	move.Changes[0].MovedFrom, movedDelete.Changes[0].MovedFrom = "a", "a"
	untargeted := plan("delete a")
	untargeted.Untargeted = map[string]bool{"a": true}
	for name, c := range map[string]struct {
		plan ledger.Intent
		told map[string]json.RawMessage
		now  ledger.Snapshot
		want ledger.Showing
	}{
		"a create":                           {plan("create b"), nil, state(2, "a=1", "b=2"), ledger.Shown},
		"a create that is missing":           {plan("create b"), nil, state(2, "a=1"), ledger.NotShown},
		"a delete":                           {plan("delete a"), nil, state(2), ledger.Shown},
		"a delete that is missing":           {plan("delete a"), nil, state(2, "a=1"), ledger.NotShown},
		"a delete beyond the targets":        {untargeted, nil, state(2, "a=1"), ledger.Shown},
		"that, with the old serial":          {untargeted, nil, before, ledger.Unchanged},
		"a move that is missing":             {move, nil, before, ledger.NotShown},
		"a moved delete":                     {movedDelete, nil, state(2), ledger.Shown},
		"a moved delete that is missing":     {movedDelete, nil, before, ledger.NotShown},
		"no state in place of a new output":  {output, outputs(`{"v":2}`), ledger.Snapshot{}, ledger.NotShown},
		"an older state":                     {plan("update a"), nil, state(0, "a=1"), ledger.NotShown},
		"an update that changed nothing":     {plan("update a"), nil, before, ledger.Unchanged},
		"an update that undid drift":         {drifted(plan("update a"), exec.Update), nil, before, ledger.Shown},
		"a new output":                       {output, outputs(`{"v":2}`), with(state(2, "a=1"), `{"v": 2}`), ledger.Shown},
		"an old output under a newer serial": {output, outputs(`{"v":2}`), with(state(2, "a=1"), `{"v": 1}`), ledger.NotShown},
		"an output that came out the same":   {output, outputs(`{"v":1}`), before, ledger.Shown},
		"an output that should be gone":      {output, map[string]json.RawMessage{}, before, ledger.NotShown},
		"a sensitive output":                 {output, map[string]json.RawMessage{"o": nil}, before, ledger.UnchangedOutputs},
	} {
		account := succeeded(creates{"b": made})
		account.Outputs = c.told
		assert.Equal(t, c.want, applying(t, before, c.plan).TakeInJournal(account, nil).Shows(c.plan, account, before, c.now), name)
	}
}

func TestALookalikeCountsStraightAfterItsApply(t *testing.T) {
	l := applying(t, state(1, "a~1"), plan("replace a")).TakeInJournal(succeeded(creates{"a": made}), nil)
	_, verdict := l.VerifyReadBack(state(2, "a~1"))
	assert.Nil(t, verdict.Incident)
}

func TestAnImportedObjectDoesNotPassForItsReplacement(t *testing.T) {
	importAndReplace := plan("replace a")
	importAndReplace.Changes[0].Imported = true
	l := applying(t, state(1), importAndReplace)

	providerCrashed := l.TakeInJournal(journal.Journal{Whole: true, Ended: true, Saved: true, Creates: creates{"a": inFlight}}, nil)
	assert.Equal(t, []string{"a"}, unknown(providerCrashed, state(2, "a=imported")))

	finished := l.TakeInJournal(succeeded(creates{"a": {Outcome: journal.Made, ID: "new"}}), nil)
	assert.Equal(t, []string{"a"}, unknown(finished, state(2, "a=imported")))
	assert.Empty(t, unknown(finished, state(2, "a=new")))
}
