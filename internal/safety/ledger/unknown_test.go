package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/exec"
)

func intentOf(changes ...exec.Change) Intent {
	return Intent{Plan: exec.Plan{Changes: changes}, Shown: func(address string) string { return address }}
}

func TestWhatMayBeAppliedWhileAnOutcomeIsUnknown(t *testing.T) {
	incident := &Incident{Addresses: []string{"a", "b"}}
	imports := func(address string) exec.Change {
		return exec.Change{Address: address, Action: exec.Import, Imported: true}
	}
	other := exec.Change{Address: "c", Action: exec.Create}
	for name, c := range map[string]struct {
		changes []exec.Change
		want    bool
	}{
		"all imports, and more":   {[]exec.Change{imports("a"), imports("b"), other}, true},
		"one import alone":        {[]exec.Change{imports("a")}, true},
		"one import and a create": {[]exec.Change{imports("a"), other}, false},
		"the create itself":       {[]exec.Change{imports("a"), {Address: "b", Action: exec.Create}}, false},
		"one that is replaced":    {[]exec.Change{{Address: "a", Action: exec.Replace, Imported: true}}, false},
		"an action without name":  {[]exec.Change{{Address: "c", Action: "new"}}, false},
		"forgetting":              {[]exec.Change{{Address: "a", Action: exec.Forget}}, true},
		"a move into its place":   {[]exec.Change{{Address: "a", MovedFrom: "c", Action: exec.Move}}, false},
	} {
		assert.Equal(t, c.want, incident.Allows(intentOf(c.changes...)), name)
	}
}

func TestAnImportSettlesACreateThatNothingElseCould(t *testing.T) {
	pending := map[string]Create{"a": {Unprovable: true}, "b": {Unprovable: true}}
	l := Open("id", Receipt{Runs: []Run{{ID: "old", Creates: pending}}}, LocalFacts{}, nil)
	begun := l.Begin("new", intentOf(exec.Change{Address: "a", Action: exec.Import, Imported: true}), Snapshot{})
	assert.Equal(t, map[string]Create{"a": {}, "b": {Unprovable: true}}, begun.Receipt.Runs[0].Creates)
	assert.True(t, l.Receipt.Runs[0].Creates["a"].Unprovable, "a ledger is a value")
}
