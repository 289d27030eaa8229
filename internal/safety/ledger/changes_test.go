package ledger_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

func TestWhichUpdatesAndDeletesAreRecovered(t *testing.T) {
	object := func(text string) statefile.Object { return state(0, text).Objects[0] }
	otherAttributes := func(statefile.Object) string { return "other" }
	before := state(1, "t.a=1")
	saved := state(2, "t.a=1")
	deposed := changed(state(2, "t.a=1", "t.a=2"), func(s *ledger.Snapshot) { s.Objects[0].Deposed = true })
	for name, c := range map[string]struct {
		now ledger.Snapshot
		// updatedTo is empty for a delete.
		updatedTo             string
		replacement           *ledger.RecordedCreate
		justDied, withCreates bool
		other                 *ledger.RecordedCreate
		movedFrom             []string
		want                  bool
	}{
		"nothing has been written since":        {now: before, want: true},
		"another run may have made it again":    {now: saved},
		"this call saw Terraform die":           {now: saved, justDied: true, want: true},
		"a recovered object may have its name":  {now: saved, withCreates: true, want: true},
		"an object that is to be imported may":  {now: saved, other: &ledger.RecordedCreate{Fate: ledger.Unanswered}, want: true},
		"plain Terraform has applied since":     {now: changed(saved, func(s *ledger.Snapshot) { s.Owner = "" }), withCreates: true},
		"it has been made again otherwise":      {now: changed(saved, func(s *ledger.Snapshot) { s.Attributes = otherAttributes }), withCreates: true},
		"another object is there":               {now: state(2, "t.a=9"), justDied: true},
		"the state has been rolled back":        {now: state(0, "t.a=1")},
		"a move has not been saved":             {now: before, movedFrom: []string{"t.a"}},
		"its replacement never began":           {now: before, replacement: &ledger.RecordedCreate{Fate: ledger.NotMade}, want: true},
		"its replacement may be what is there":  {now: before, replacement: &ledger.RecordedCreate{Fate: ledger.Unanswered}},
		"its replacement has its id":            {now: before, replacement: &ledger.RecordedCreate{Fate: ledger.Made, Object: object("t.a=1")}},
		"it was deposed on the way":             {now: deposed, justDied: true, replacement: &ledger.RecordedCreate{Fate: ledger.Made, Object: object("t.a=2"), KeepsOld: true}, want: true},
		"another run has deposed it":            {now: deposed, justDied: true},
		"an update":                             {now: before, updatedTo: "t.a=1", want: true},
		"an update that may have been outdated": {now: saved, updatedTo: "t.a=1"},
		"an update of the id":                   {now: saved, updatedTo: "t.a=2", want: true},
	} {
		l := applying(t, before, plan("delete t.a"))
		change := ledger.RecordedChange{Address: "t.a", OldFingerprint: object("t.a=1").Fingerprint}
		if c.updatedTo != "" {
			change.Updated = new(object(c.updatedTo))
		}
		recorded := ledger.RecordedRun{Apply: l.Apply, Changes: []ledger.RecordedChange{change}, JustDied: c.justDied, MovedFrom: c.movedFrom}
		if c.replacement != nil {
			recorded.Creates = map[string]ledger.RecordedCreate{"t.a": *c.replacement}
		}
		if c.other != nil {
			recorded.Creates = map[string]ledger.RecordedCreate{"u.a": *c.other}
		}
		var recoveries []ledger.Recovery
		if c.withCreates {
			recoveries = []ledger.Recovery{{Address: "u.a"}}
		}
		l, changes := l.RecoverChanges(recorded, c.now, c.now, recoveries)
		if !c.want {
			assert.Empty(t, changes, name)
			continue
		}
		assert.Equal(t, []ledger.RecoveredChange{{Old: c.now.Objects[0], Updated: c.updatedTo != ""}}, changes, name)
		assert.True(t, l.Receipt.State.NeedsRefresh, name)
	}
}

func TestAnObjectThatOnlyTerraformCanStoreIsNamedWithTheReason(t *testing.T) {
	l := applying(t, noState, plan("create t.a"))
	account := answered(l, "t.a=1")
	account.Creates["t.a"] = ledger.RecordedCreate{Fate: ledger.Made, Object: account.Creates["t.a"].Object, ID: "1", Obstacle: "it is odd"}
	l, recoveries := l.TakeInJournal(journal.Journal{}, nil).TakeInRecording(account).Recover(account, noState, noState)
	assert.Empty(t, recoveries)
	assert.Contains(t, incident(t, l, noState).Problem, "t.a (made, with the id 1, but it is odd)")
}

func TestAnObjectIsNotTakenForAnotherWithItsFingerprint(t *testing.T) {
	made := statefile.WithID("new")
	other := 0
	for statefile.WithID(fmt.Sprint(other)).Fingerprint != made.Fingerprint {
		other++
	}
	now := changed(state(1, fmt.Sprint("t.old~", other)), func(s *ledger.Snapshot) { s.Objects[0].ID = "" })
	l := applying(t, now, plan("create t.a"))
	account := answered(l, "t.a~new")
	_, recoveries := l.TakeInJournal(journal.Journal{}, nil).TakeInRecording(account).Recover(account, now, now)
	require.Len(t, recoveries, 1)
}
