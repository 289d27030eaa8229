package statefile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

func TestSensitiveValuesAreThoseThatTheStateMarks(t *testing.T) {
	state, err := statefile.Parse([]byte(`{"version": 4,
		"outputs": {"secret": {"value": {"a": ["output"]}, "sensitive": true}, "skipped": {"value": "no", "sensitive": true}, "plain": {"value": "no"}},
		"resources": [{"instances": [{
			"attributes": {"id": "no", "password": "attribute", "list": ["no", "item"],
				"input": {"value": {"pin": 4711, "user": "no"}, "type": ["object", {"pin": "number", "user": "string"}]}},
			"sensitive_attributes": [
				[{"type": "get_attr", "value": "password"}],
				[{"type": "get_attr", "value": "list"}, {"type": "index", "value": {"value": 1, "type": "number"}}],
				[{"type": "get_attr", "value": "input"}, {"type": "index", "value": {"value": "pin", "type": "string"}}],
				[{"type": "get_attr", "value": "absent"}]]}]}]}`))
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"output", "attribute", "item", "4711"}, state.Sensitive(func(name string) bool { return name != "skipped" }))
}
