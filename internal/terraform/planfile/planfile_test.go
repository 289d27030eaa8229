package planfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

func changesOf(t *testing.T, change string) planfile.Changes {
	plan, err := planfile.Parse([]byte(`{"resource_changes": [{"address": "thing.a", "change": ` + change + `}]}`))
	require.NoError(t, err)
	return plan.Changes
}

func TestMarkedValuesAreFoundOnEitherSide(t *testing.T) {
	changes := changesOf(t, `{
		"before": {"was": "old", "becomes": "unmarked before", "list": ["plain", {"k": 1}]},
		"after":  {"was": "plain", "becomes": "new", "list": ["plain", {"k": 2}]},
		"before_sensitive": {"was": true}, "after_sensitive": {"becomes": true, "list": [false, true]}}`)
	assert.ElementsMatch(t, []string{"old", "unmarked before", "new", "1", "2"}, changes.Sensitive())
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
	for _, test := range []struct{ given, want planfile.Attribute }{
		{planfile.Attribute{Before: `"old"`, After: `"a hunter2"`}, planfile.Attribute{Before: redact.Mask, After: redact.Mask}},
		{planfile.Attribute{Before: `"hunter2"`, After: `"new"`}, planfile.Attribute{Before: redact.Mask, After: redact.Mask}},
		{planfile.Attribute{Before: `"hunter2"`, After: planfile.Unknown}, planfile.Attribute{Before: redact.Mask, After: planfile.Unknown}},
		{planfile.Attribute{After: `"hunter2"`}, planfile.Attribute{After: redact.Mask}},
		{planfile.Attribute{Path: "m.hunter2", After: "1"}, planfile.Attribute{Path: "m." + redact.Mask, After: "1"}},
	} {
		assert.Equal(t, test.want, test.given.Hidden(redactor))
	}
	assert.Equal(t, []string{"old-password"}, planfile.Attribute{Before: `"old-password"`, After: `"hunter2"`}.Replaced(redactor))
	assert.Empty(t, planfile.Attribute{Before: `"old-name"`, After: `"new-name"`}.Replaced(redactor))
}
