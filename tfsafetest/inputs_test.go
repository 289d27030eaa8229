package tfsafetest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/outputs"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

func TestTheFakeTakesInputsAsTheEngineDoes(t *testing.T) {
	fake := tfsafetest.Fake{Outputs: func(tfsafe.Deployment) map[string]any { return map[string]any{"url": "db://hunter-one@host"} }}
	word := func(text string) map[string]any {
		set, err := outputs.Of(map[string]any{"word": text})
		require.NoError(t, err)
		return map[string]any{"db": set.MarkSensitive("word")}
	}
	d := deployment
	d.MaxAge = time.Hour
	deploy := func() tfsafe.Result {
		result, err := fake.Deploy(t.Context(), d)
		require.NoError(t, err)
		return result
	}
	d.Vars = word("hunter-one")
	assert.Equal(t, "{url=(sensitive)}", deploy().Outputs.String())
	d.Vars = word("hunter-two")
	assert.True(t, deploy().Plan.HasChanges())
	for _, layer := range []tfsafe.VarLayer{{File: "envs/prod.tfvars"}, {Data: []byte("a = 1")}, {Vars: map[string]any{"a": tfsafe.VarText("2")}}} {
		d.VarLayers = append(d.VarLayers, layer)
		assert.True(t, deploy().Plan.HasChanges())
	}

	plans := 0
	fake.Plan = func(_ tfsafe.Deployment, plan tfsafe.Plan) tfsafe.Plan {
		plans++
		return plan
	}
	deploy()
	deploy()
	d.SecretFiles = map[string][]byte{"key.json": []byte("rotated")}
	assert.False(t, deploy().Plan.HasChanges())
	d.OwnInstall = &install.Config{Version: "1.9.8"}
	deploy()
	assert.Equal(t, 3, plans)

	for name, bad := range map[string]tfsafe.Deployment{
		"an empty output":    {Vars: map[string]any{"a": outputs.Value{}}},
		"a broken file":      {VarLayers: []tfsafe.VarLayer{{Data: []byte("a = ")}}},
		"a path that leaves": {SecretFiles: map[string][]byte{"../key": nil}},
		"no version":         {OwnInstall: &install.Config{}},
	} {
		bad.ID = d.ID
		bad.Source = d.Source
		_, err := fake.Deploy(t.Context(), bad)
		require.ErrorIs(t, err, tfsafe.ErrInvalid, name)
	}
}

func TestTheFakePassesOnOutputsAsTheirValues(t *testing.T) {
	set, err := outputs.Of(map[string]any{"host": "db", "word": "hunter-one"})
	require.NoError(t, err)
	public, secret := set.MarkSensitive("word").Split()
	fake := tfsafetest.Fake{Outputs: func(d tfsafe.Deployment) map[string]any { return d.Vars }}
	d := deployment
	d.Vars = map[string]any{"public": []any{public}, "secret": secret}
	result, err := fake.Deploy(t.Context(), d)
	require.NoError(t, err)
	assert.Equal(t, `{public=[{"host":"db"}] secret=(sensitive)}`, result.Outputs.String())
	word, err := outputs.Get[string](result.Outputs, "secret.word")
	require.NoError(t, err)
	assert.Equal(t, "hunter-one", word)
}
