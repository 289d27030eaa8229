package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatMayBeAppliedWhileAnOutcomeIsUnknown(t *testing.T) {
	incident := &Incident{Addresses: []string{"a", "b"}}
	imports := func(address string) Change { return Change{Shown: address, Action: ActionImport, Imported: true} }
	other := Change{Shown: "c", Action: ActionCreate}
	for name, c := range map[string]struct {
		changes []Change
		want    bool
	}{
		"all imports, and more":   {[]Change{imports("a"), imports("b"), other}, true},
		"one import alone":        {[]Change{imports("a")}, true},
		"one import and a create": {[]Change{imports("a"), other}, false},
		"the create itself":       {[]Change{imports("a"), {Shown: "b", Action: ActionCreate}}, false},
		"an action without name":  {[]Change{{Shown: "c", Action: "new"}}, false},
		"forgetting":              {[]Change{{Shown: "a", Action: ActionForget}}, true},
		"a move into its place":   {[]Change{{Shown: "a", MovedFrom: "c", Action: ActionMove}}, false},
	} {
		assert.Equal(t, c.want, incident.Allows(Plan{Changes: c.changes}), name)
	}
}

func TestAnImportSettlesACreateThatNothingElseCould(t *testing.T) {
	pending := map[string]Create{"a": {Overtaken: true}, "b": {Overtaken: true}}
	l := Open("id", Receipt{Runs: []Run{{ID: "old", Creates: pending}}}, Record{}, nil)
	begun := l.Begin("new", Plan{Changes: []Change{{Address: "a", Shown: "a", Action: ActionImport, Imported: true}}}, Snapshot{})
	assert.Equal(t, map[string]Create{"a": {}, "b": {Overtaken: true}}, begun.Receipt.Runs[0].Creates)
	assert.True(t, l.Receipt.Runs[0].Creates["a"].Overtaken, "a ledger is a value")
}
