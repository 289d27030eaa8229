package planfile_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

func TestTheCreatesOfAPlanThatOnlyShowCanOpen(t *testing.T) {
	saved, err := planfile.SavedFromShown([]byte(`{
		"resource_changes": [
			{"address": "t.a[0]", "change": {"actions": ["create", "delete"], "after_sensitive": {"plain": {}, "tags": {"k": true}}}},
			{"address": "t.a[1]", "change": {"actions": ["forget", "create"]}},
			{"address": "module.m[0].t.own", "change": {"actions": ["create"]}},
			{"address": "module.m[0].t.implied", "change": {"actions": ["delete", "create"]}},
			{"address": "module.m[0].t.unclear", "change": {"actions": ["create"]}}],
		"configuration": {
			"provider_config": {
				"t.west": {"full_name": "h/n/t", "alias": "west"},
				"module.m:t": {"full_name": "h/n/t", "module_address": "module.m", "expressions": {"region": {}}},
				"module.m:u": {"full_name": "h/n/u", "module_address": "module.m"},
				"module.m:u.x": {"full_name": "h/n/u", "module_address": "module.m", "alias": "x"}},
			"root_module": {
				"resources": [{"address": "t.a", "provider_config_key": "t.west"}],
				"module_calls": {"m": {"module": {"resources": [
					{"address": "t.own", "provider_config_key": "module.m:t"},
					{"address": "t.implied", "provider_config_key": "module.m:u"},
					{"address": "t.unclear", "provider_config_key": "module.m:u.x"}]}}}}}}`))
	require.NoError(t, err)
	assert.Equal(t, map[string]planfile.Write{
		"t.a[0]":                {Provider: `provider["h/n/t"].west`, Replaces: true, KeepsOld: true, Sensitive: []statefile.Path{{{Type: "get_attr", Value: json.RawMessage(`"tags"`)}}}},
		"module.m[0].t.own":     {Provider: `module.m.provider["h/n/t"]`},
		"module.m[0].t.implied": {Provider: `provider["h/n/u"]`, Replaces: true},
		"module.m[0].t.unclear": {},
	}, saved.Writes)
}
