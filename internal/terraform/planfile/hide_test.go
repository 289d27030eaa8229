package planfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
)

func TestAWholePlanKeepsItsShapeAndLosesItsSecrets(t *testing.T) {
	hider := planfile.Hider{
		Redactor:       redact.New([]string{"hunter", "1"}),
		SecretVariable: func(name string) bool { return name == "pin" },
	}
	hidden, err := hider.Hide([]byte(`{"format_version": "1.2",
		"variables": {"pin": {"value": 42}, "size": {"value": 12345678901234567890}},
		"resource_changes": [{"address": "a.b[\"hunter\"]", "change": {"actions": ["update"],
			"before": {"url": "u:old", "pin": "ab", "copy": "ab", "actions": ["hunter"]},
			"after": {"url": "u:hunter", "pin": "cd", "tags": {"hunter": true}}, "after_sensitive": {"pin": true}}}],
		"output_changes": {"tfsafe_owner": {}},
		"planned_values": {"outputs": {"o": {"sensitive": true, "value": [2]}},
			"root_module": {"resources": [{"values": {"pin": "cd", "name": "n", "mode": "hunter"}, "sensitive_values": {"pin": true}}]}},
		"configuration": {"root_module": {"variables": {"pin": {"sensitive": true, "default": 42}},
			"resources": [{"address": "data.terraform_remote_state.tfsafe_mark"}, {"expressions": {"mode": {"constant_value": "hunter"}, "actions": {"constant_value": ["hunter"]}}}]}}}`))
	require.NoError(t, err)
	assert.JSONEq(t, `{"format_version": "1.2",
		"variables": {"pin": {"value": "(sensitive)"}, "size": {"value": 12345678901234567890}},
		"resource_changes": [{"address": "a.b[\"(sensitive)\"]", "change": {"actions": ["update"],
			"before": {"url": "(sensitive)", "pin": "(sensitive)", "copy": "(sensitive)", "actions": ["(sensitive)"]},
			"after": {"url": "(sensitive)", "pin": "(sensitive)", "tags": {"(sensitive)": true}}, "after_sensitive": {"pin": true}}}],
		"output_changes": {},
		"planned_values": {"outputs": {"o": {"sensitive": true, "value": "(sensitive)"}},
			"root_module": {"resources": [{"values": {"pin": "(sensitive)", "name": "n", "mode": "(sensitive)"}, "sensitive_values": {"pin": true}}]}},
		"configuration": {"root_module": {"variables": {"pin": {"sensitive": true, "default": "(sensitive)"}},
			"resources": [{"expressions": {"mode": {"constant_value": "(sensitive)"}, "actions": {"constant_value": ["(sensitive)"]}}}]}}}`, string(hidden))
}
