package planfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
)

func parsed(t *testing.T, document string) *planfile.Values {
	values, err := planfile.ParseValues([]byte(document))
	require.NoError(t, err)
	return values
}

func hidden(t *testing.T, document string) string {
	none := func(string) bool { return false }
	shown, err := planfile.Hider{SecretVariable: none}.Hide([]byte(document))
	require.NoError(t, err)
	return string(shown)
}

func TestWhatIsNotKnownIsKeptForTheDigestAndNotShown(t *testing.T) {
	const document = `{"timestamp": "now", "later": [{"b": 1}, {"a": 2}], "ordered": ["y", "x"],
		"resource_changes": [{"address": "a.b", "hook": "h", "change": {"after": {"own": 1}, "during": 3, "importing": {"id": "i"}}}],
		"output_changes": {"o": {"after": 1, "during": 4}},
		"prior_state": {"values": {"root_module": {"child_modules": [{"address": "module.c", "key": 5}]}}}}`
	assert.ElementsMatch(t, []string{
		`later[] = {"a":2}`, `later[] = {"b":1}`, `ordered = ["y","x"]`,
		`resource_changes["a.b"].hook = "h"`, `resource_changes["a.b"].change.during = 3`, `output_changes.o.during = 4`,
		`prior_state.values.root_module.child_modules["module.c"].key = 5`, `import ["a.b",{"id":"i"}]`,
	}, parsed(t, document).Rest())
	assert.JSONEq(t, `{"timestamp": "now",
		"resource_changes": [{"address": "a.b", "change": {"after": {"own": 1}, "importing": {"id": "i"}}}],
		"output_changes": {"o": {"after": 1}},
		"prior_state": {"values": {"root_module": {"child_modules": [{"address": "module.c"}]}}}}`, hidden(t, document))
}

func TestAnActionsArgumentsAreLikeAResources(t *testing.T) {
	const document = `{"action_invocations": [{"address": "action.a.b",
		"config_values": {"pin": "ab", "copy": "ab", "to": "staging"}, "config_sensitive": {"pin": true}, "config_unknown": {"id": true}}]}`
	values := parsed(t, document)
	assert.Equal(t, []string{"ab"}, values.Sensitive(nil))
	assert.Equal(t, []exec.Attribute{
		{Path: "copy", After: redact.Mask}, {Path: "id", After: planfile.Unknown}, {Path: "pin", After: redact.Mask}, {Path: "to", After: `"staging"`},
	}, values.Attach(exec.Plan{Changes: []exec.Change{{Address: "action.a.b", Action: exec.Invoke}}}).Changes[0].Attributes)
	assert.JSONEq(t, `{"action_invocations": [{"address": "action.a.b", "config_values": {"pin": "(sensitive)", "copy": "(sensitive)", "to": "staging"},
		"config_sensitive": {"pin": true}, "config_unknown": {"id": true}}]}`, hidden(t, document))
}

func TestTheRunsOfOneActionHaveOneOrder(t *testing.T) {
	const (
		first  = `{"address": "action.a.b", "config_values": {"n": 1}, "lifecycle_action_trigger": {"triggering_resource_address": "x.a"}}`
		second = `{"address": "action.a.b", "config_values": {"n": 2}, "lifecycle_action_trigger": {"triggering_resource_address": "x.b"}}`
	)
	run := exec.Change{Address: "action.a.b", Action: exec.Invoke}
	for _, runs := range []string{first + "," + second, second + "," + first} {
		values := parsed(t, `{"action_invocations": [`+runs+`]}`)
		changes := values.Attach(exec.Plan{Changes: []exec.Change{run, run}}).Changes
		assert.Equal(t, "1", changes[0].Attributes[0].After)
		assert.Equal(t, "2", changes[1].Attributes[0].After)
		assert.Contains(t, values.Rest(), `invoke ["action.a.b",{"triggering_resource_address":"x.b"},null]`)
	}
}
