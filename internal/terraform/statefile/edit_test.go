package statefile_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

func TestAdditionsLeaveTheRestOfAStateAsItIs(t *testing.T) {
	state, err := statefile.Parse([]byte(`{"version": 4, "later": 1, "resources": [
		{"mode": "data", "type": "t", "name": "a", "instances": [{"attributes": {}}]},
		{"mode": "managed", "type": "t", "name": "a", "later": 2, "instances": [
			{"index_key": 0, "attributes": {"id": "deleted"}},
			{"index_key": 1, "attributes": {"id": "kept", "n": 12345678901234567890.1}, "later": 3}]}]}`))
	require.NoError(t, err)
	add := func(address, id string) statefile.Addition {
		return statefile.Addition{Address: address, Provider: "p", Returned: statefile.Returned{Attributes: json.RawMessage(`{"id":"` + id + `"}`)}}
	}
	additions := []statefile.Addition{add("t.a[0]", "x"), add("t.a[1]", "y"), add(`module.m["t.a"].t.a["$${k}\"]"]`, "z")}
	additions[1].KeepsOld = true
	additions[1].CreateBeforeDestroy = true
	additions[2].Tainted = true
	state, err = state.With(statefile.Edits{Additions: additions})
	require.NoError(t, err)
	deposed := state.Resources[1].Instances[0].Deposed
	assert.Regexp(t, "^[0-9a-f]{8}$", deposed)
	assert.Contains(t, string(state.Raw), "12345678901234567890.1")
	assert.JSONEq(t, `{"version": 4, "later": 1, "resources": [
		{"mode": "data", "type": "t", "name": "a", "instances": [{"attributes": {}}]},
		{"mode": "managed", "type": "t", "name": "a", "later": 2, "provider": "p", "instances": [
			{"index_key": 1, "deposed": "`+deposed+`", "attributes": {"id": "kept", "n": 12345678901234567890.1}, "later": 3},
			{"index_key": 0, "schema_version": 0, "attributes": {"id": "x"}},
			{"index_key": 1, "schema_version": 0, "attributes": {"id": "y"}, "create_before_destroy": true}]},
		{"module": "module.m[\"t.a\"]", "mode": "managed", "type": "t", "name": "a", "provider": "p", "instances": [
			{"index_key": "${k}\"]", "status": "tainted", "schema_version": 0, "attributes": {"id": "z"}}]}]}`, string(state.Raw))
	for _, addition := range additions {
		assert.Contains(t, state.Objects(), addition.Object())
	}

	_, err = state.With(statefile.Edits{Additions: []statefile.Addition{add("data.t.a", "x")}})
	assert.ErrorContains(t, err, "no address of a resource")
}

func TestRemovalsAndSensitivePathsTouchOnlyTheirObjects(t *testing.T) {
	state, err := statefile.Parse([]byte(`{"version": 4, "resources": [
		{"mode": "managed", "type": "t", "name": "a", "instances": [
			{"attributes": {"id": "same"}}, {"deposed": "00000001", "attributes": {"id": "same"}}]},
		{"mode": "managed", "type": "t", "name": "b", "instances": [{"attributes": {"id": "same"}}]}]}`))
	require.NoError(t, err)
	secret := statefile.Path{{Type: "get_attr", Value: json.RawMessage(`"id"`)}}
	state, err = state.With(statefile.Edits{Removals: state.Objects()[1:], Sensitive: map[string][]statefile.Path{"t.a": {secret}, "t.b": {secret}}})
	require.NoError(t, err)
	assert.JSONEq(t, `{"version": 4, "resources": [{"mode": "managed", "type": "t", "name": "a", "instances": [
		{"attributes": {"id": "same"}, "sensitive_attributes": [[{"type": "get_attr", "value": "id"}]]}]}]}`, string(state.Raw))
}
