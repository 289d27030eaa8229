package planfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

func changesOf(t *testing.T, change string) *planfile.Values {
	values, err := planfile.ParseValues([]byte(`{"resource_changes": [{"address": "thing.a", "change": ` + change + `}]}`))
	require.NoError(t, err)
	return values
}

func TestMarkedValuesAreFoundOnEitherSide(t *testing.T) {
	changes := changesOf(t, `{
		"before": {"was": "old", "becomes": "unmarked before", "list": ["plain", {"k": 1}]},
		"after":  {"was": "plain", "becomes": "new", "list": ["plain", {"k": 2}]},
		"before_sensitive": {"was": true}, "after_sensitive": {"becomes": true, "list": [false, true]}}`)
	assert.ElementsMatch(t, []string{"old", "unmarked before", "new", "1", "2"}, changes.Sensitive(nil))
}

func TestAValueThatTheApplyMadeIsFoundByThePlansMark(t *testing.T) {
	changes := changesOf(t, `{"actions": ["create"], "after": {}, "after_unknown": {"result": true}, "after_sensitive": {"result": true}}`)
	state, err := statefile.Parse([]byte(`{"version": 4, "resources": [
		{"mode": "managed", "type": "thing", "name": "a", "instances": [{"attributes": {"id": "plain", "result": "made"}}]},
		{"mode": "managed", "type": "thing", "name": "b", "instances": [{"attributes": {"result": "another's"}}]}]}`))
	require.NoError(t, err)
	assert.Equal(t, []string{"made"}, changes.SensitiveIn(state))
}

func TestBothSidesAreHiddenIfEitherIsSecret(t *testing.T) {
	redactor := redact.New([]string{"hunter2"})
	for _, test := range []struct{ given, want exec.Attribute }{
		{exec.Attribute{Before: `"old"`, After: `"a hunter2"`}, exec.Attribute{Before: redact.Mask, After: redact.Mask}},
		{exec.Attribute{Before: `"hunter2"`, After: `"new"`}, exec.Attribute{Before: redact.Mask, After: redact.Mask}},
		{exec.Attribute{Before: `"hunter2"`, After: planfile.Unknown}, exec.Attribute{Before: redact.Mask, After: planfile.Unknown}},
		{exec.Attribute{After: `"hunter2"`}, exec.Attribute{After: redact.Mask}},
		{exec.Attribute{Path: "m.hunter2", After: "1"}, exec.Attribute{Path: "m." + redact.Mask, After: "1"}},
	} {
		assert.Equal(t, test.want, planfile.Hide(test.given, redactor))
	}
	assert.Equal(t, []string{"old-password"}, planfile.Replaced(exec.Attribute{Before: `"old-password"`, After: `"hunter2"`}, redactor))
	assert.Empty(t, planfile.Replaced(exec.Attribute{Before: `"old-name"`, After: `"new-name"`}, redactor))
}

func TestTheIndexOfAListIsNoSecret(t *testing.T) {
	hidden := planfile.Hide(exec.Attribute{Path: `ports[1].labels["[1234]"]`}, redact.New([]string{"1", "1234"}))
	assert.Equal(t, `ports[1].labels["[(sensitive)]"]`, hidden.Path)
}
