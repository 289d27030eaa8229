package gateway

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/wire"
)

// The field numbers here are spelt out from tfplugin6.proto.
func TestAnAnswerHasTheTypesOfTheSchema(t *testing.T) {
	named := func(name string) wire.Message { return wire.Message{}.With(1, []byte(name)) }
	number, dynamic := named("n").With(2, []byte(`"number"`)), named("d").With(2, []byte(`"dynamic"`))
	block := wire.Message{}.
		With(2, named("id").With(2, []byte(`"string"`)).WithNumber(7, 1)).
		With(2, named("nested").With(10, wire.Message{}.With(1, number).WithNumber(3, 4))).
		With(3, named("set").With(2, wire.Message{}.With(2, number)).WithNumber(3, 3)).
		With(3, named("loose").With(2, wire.Message{}.With(2, dynamic)).WithNumber(3, 2))
	schema := Schema{Types: wire.Message{}.With(2, named("t").With(2, wire.Message{}.WithNumber(1, 7).With(2, block)))}

	tenth := cty.ObjectVal(map[string]cty.Value{"n": cty.MustParseNumberVal("0.1")})
	value, err := msgpack.Marshal(cty.ObjectVal(map[string]cty.Value{
		"id": cty.UnknownVal(cty.String), "nested": cty.MapVal(map[string]cty.Value{"k": tenth}), "set": cty.SetVal([]cty.Value{tenth}),
		"loose": cty.TupleVal([]cty.Value{cty.ObjectVal(map[string]cty.Value{"d": cty.True})}),
	}), cty.Object(map[string]cty.Type{"id": cty.String, "nested": cty.Map(tenth.Type()), "set": cty.Set(tenth.Type()), "loose": cty.DynamicPseudoType}))
	require.NoError(t, err)
	failure := wire.Message(refusal("No", "It has failed."))
	answer, err := schema.answer("t", failure.With(1, wire.Message{}.With(1, value)).With(2, []byte("private")), false)
	require.NoError(t, err)
	assert.True(t, answer.Failed && answer.SecretID)
	assert.Equal(t, []any{uint64(7), "private"}, []any{answer.Object.SchemaVersion, string(answer.Object.Private)})
	assert.JSONEq(t, `{"id": null, "nested": {"k": {"n": 0.1}}, "set": [{"n": 0.1}],
		"loose": {"value": [{"d": true}], "type": ["tuple", [["object", {"d": "bool"}]]]}}`, string(answer.Object.Attributes))

	answer, err = schema.answer("t", failure, false)
	require.NoError(t, err)
	assert.Equal(t, recording.Answer{Failed: true}, answer)
	_, err = schema.answer("t", nil, false)
	assert.ErrorContains(t, err, "may exist all the same")
	_, err = schema.answer("other", wire.Message{}.With(1, wire.Message{}.With(1, value)), false)
	assert.Error(t, err)

	answer, err = schema.answer("t", nil, true)
	require.NoError(t, err)
	assert.Zero(t, answer)
	_, err = schema.answer("t", failure.With(1, wire.Message{}.With(1, value)), true)
	assert.ErrorContains(t, err, "has left the object")
}
