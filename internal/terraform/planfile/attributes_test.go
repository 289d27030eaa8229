package planfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
)

func TestADiffNamesEachValueThatChanges(t *testing.T) {
	values, err := planfile.ParseValues([]byte(`{"resource_changes": [
	  {"address": "t.a", "change": {"actions": ["delete"], "before": {"id": "deposed"}}},
	  {"address": "t.a", "change": {"actions": ["create", "delete"],
	    "before": {"id": "1", "same": 1, "rule": [{"port": 80}], "tags": {"a b": "x"}, "pin": "12", "copy": "12", "url": "a"},
	    "after": {"same": 1, "rule": [{"port": 9007199254740993}, {"port": 1}], "tags": {}, "pin": "34", "copy": "34", "url": "db:hunter2"},
	    "after_unknown": {"id": true}, "before_sensitive": {"pin": true}, "after_sensitive": {"pin": true}, "replace_paths": [["rule", 0]]}}],
	  "output_changes": {"o": {"actions": ["update"], "before": "a", "after": ["<a>"]}}}`))
	require.NoError(t, err)
	plan := values.Attach(exec.Plan{
		Changes: []exec.Change{{Address: "t.a", Action: exec.Replace}, {Address: "t.a", Action: exec.Delete}},
		Outputs: []exec.Change{{Address: "o", Action: exec.Update}},
	})
	assert.Equal(t, []exec.Attribute{
		{Path: "copy", Before: "(sensitive)", After: "(sensitive)"},
		{Path: "id", Before: `"1"`, After: "(known after apply)"},
		{Path: "pin", Before: "(sensitive)", After: "(sensitive)"},
		{Path: "rule[0].port", Before: "80", After: "9007199254740993", ForcesReplacement: true},
		{Path: "rule[1].port", After: "1"},
		{Path: `tags["a b"]`, Before: `"x"`},
		{Path: "url", Before: `"a"`, After: `"db:hunter2"`},
	}, plan.Changes[0].Attributes)
	assert.Equal(t, []exec.Attribute{{Path: "id", Before: `"deposed"`}}, plan.Changes[1].Attributes)
	assert.Equal(t, []exec.Attribute{{Before: `"a"`, After: `["<a>"]`}}, plan.Outputs[0].Attributes)
}
