package journal_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

const (
	version  = `{"type":"version"}`
	startA   = `{"type":"apply_start","hook":{"resource":{"addr":"a"},"action":"create"}}`
	madeA    = `{"type":"apply_complete","hook":{"resource":{"addr":"a"},"action":"create","id_key":"id","id_value":"1"}}`
	startB   = `{"type":"apply_start","hook":{"resource":{"addr":"b"},"action":"create"}}`
	erroredB = `{"type":"apply_errored","hook":{"resource":{"addr":"b"},"action":"create"}}`
	deleteC  = `{"type":"apply_start","hook":{"resource":{"addr":"c"},"action":"delete"}}`
	quota    = `{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Out of quota","address":"b"}}`
	crash    = `{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Plugin did not respond","address":"b"}}`
	warning  = `{"type":"diagnostic","diagnostic":{"severity":"warning","summary":"Deprecated"}}`
	interim  = `{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Error saving current state"}}`
	notSaved = `{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Failed to persist state to backend"}}`
	twice    = `{"type":"log","@message":"Two interrupts received. Exiting immediately."}`
	printed  = `{"type":"log","state":{"version":4}}`
	summary  = `{"type":"change_summary"}`
	outputs  = `{"type":"outputs","outputs":{"plain":{"value":1},"secret":{"sensitive":true}}}`
)

var seal = strings.TrimSpace(journal.Seal)

func read(uncut bool, lines ...string) journal.Journal {
	var reader journal.Reader
	for _, line := range lines {
		reader.Line([]byte(line))
	}
	return reader.Journal(uncut)
}

func TestWhatAJournalProves(t *testing.T) {
	start := []string{version, deleteC, startA, madeA, startB}
	for name, c := range map[string]struct {
		rest                []string
		uncut, whole, saved bool
		b                   journal.Outcome
	}{
		"a provider's error":                   {rest: []string{erroredB, quota, seal}, whole: true, saved: true, b: journal.Failed},
		"the same after the host's death":      {rest: []string{erroredB, quota}, uncut: true, whole: true, saved: true, b: journal.Failed},
		"the same, perhaps without its end":    {rest: []string{erroredB, quota}, whole: true},
		"a provider's crash":                   {rest: []string{erroredB, crash, seal}, whole: true, saved: true},
		"a state that was refused":             {rest: []string{erroredB, quota, notSaved, seal}, whole: true, b: journal.Failed},
		"a kill":                               {rest: []string{erroredB, warning, interim, seal}, whole: true},
		"a kill of everything":                 {},
		"a second interrupt":                   {rest: []string{erroredB, twice, quota, seal}, whole: true},
		"a line that the full disk has torn":   {rest: []string{`{"type":"apply_st` + erroredB, quota, seal}},
		"a gap where the file was cut":         {rest: []string{"\x00\x00" + erroredB, quota, seal}, uncut: true},
		"the end of a create that never began": {rest: []string{strings.ReplaceAll(erroredB, `"b"`, `"z"`), quota, seal}},
	} {
		j := read(c.uncut, slices.Concat(start, c.rest)...)
		assert.Equal(t, []bool{c.whole, c.saved, false}, []bool{j.Whole, j.Saved, j.Succeeded}, name)
		assert.Equal(t, journal.Create{Outcome: c.b}, j.Creates["b"], name)
		assert.Equal(t, journal.Create{Outcome: journal.Made, ID: "1"}, j.Creates["a"], name)
		assert.NotContains(t, j.Creates, "c", name)
	}
}

func TestNoCutHidesACreateThatBegan(t *testing.T) {
	text := strings.Join([]string{version, startA, madeA, startB, erroredB, quota, crash, notSaved, seal}, "\n")
	for size := range len(text) {
		j := read(false, strings.Split(text[:size], "\n")...)
		b, began := j.Creates["b"]
		assert.True(t, !j.Whole || began, size)
		assert.False(t, j.Saved || b.Outcome != journal.Unknown, size)
	}
}

func TestASuccessTellsItsOutputs(t *testing.T) {
	j := read(false, version, startA, strings.Replace(madeA, `:"id"`, `:"name"`, 1), summary, outputs)
	assert.True(t, j.Succeeded && j.Saved && j.Whole)
	assert.Equal(t, journal.Create{Outcome: journal.Made}, j.Creates["a"])
	assert.Equal(t, map[string]json.RawMessage{"plain": json.RawMessage("1"), "secret": nil}, j.Outputs)
}

func TestFilesHoldTheJournalAndTheStackTrace(t *testing.T) {
	files := journal.Files(t.TempDir())
	require.NoError(t, os.WriteFile(files.Log().Stdout(), []byte(startA+"\n"+printed+"\n"), 0o600))
	require.NoError(t, os.WriteFile(files.Log().Stderr(), []byte("\nStack trace from the x plugin:\n\npanic: boom\n"), 0o600))
	j, err := files.Read(true)
	require.NoError(t, err)
	assert.False(t, j.Whole, "no room was kept for it")
	assert.JSONEq(t, `{"version":4}`, string(j.PrintedState))
	assert.Contains(t, j.StackTrace, "panic: boom")

	files.Remove()
	j, err = files.Read(true)
	require.NoError(t, err)
	assert.Equal(t, journal.Journal{}, j)
}
