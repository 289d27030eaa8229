package statefile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

const document = `{"version": 4, "serial": 7, "lineage": "L", "check_results": [1],
  "outputs": {"big": {"value": 9007199254740993, "type": "number"}},
  "resources": [
    {"mode": "managed", "module": "module.m[0]", "type": "t", "name": "keyed", "provider": "provider[\"example.com/a/t\"].west", "instances": [
      {"index_key": "${a}\"\n", "attributes": {"id": "\u003c1", "size": 1}},
      {"index_key": 2, "status": "tainted", "attributes": {"id": "\u003c1"}},
      {"index_key": 2, "deposed": "00", "attributes": {"id": "0"}}]},
    {"mode": "managed", "type": "t", "name": "keyless", "instances": [{"attributes": {"id": null, "etag": "x"}}]},
    {"mode": "data", "type": "d", "name": "d", "provider": "provider[\"example.com/a/d\"]", "instances": [{"attributes": {"id": "d"}}]}]}`

func parse(t *testing.T, text string) *statefile.State {
	state, err := statefile.Parse([]byte(text))
	require.NoError(t, err)
	return state
}

func TestObjectsAreNamedAsTerraformNamesThem(t *testing.T) {
	state := parse(t, document)
	objects := state.Objects()
	require.Len(t, objects, 4)
	named, tainted, deposed, keyless := objects[0], objects[1], objects[2], objects[3]
	assert.Equal(t, `module.m[0].t.keyed["$${a}\"\n"]`, named.Address)
	assert.Equal(t, []string{"module.m[0].t.keyed[2]", "t.keyless"}, []string{deposed.Address, keyless.Address})
	assert.True(t, deposed.Deposed && named.HasID && !keyless.HasID)
	assert.Equal(t, statefile.WithID("<1").Fingerprint, named.Fingerprint)
	assert.True(t, tainted.Is(named.Fingerprint) && tainted.Fingerprint != named.Fingerprint)
	assert.Equal(t, []string{"example.com/a/d", "example.com/a/t"}, state.Providers())

	edited := parse(t, strings.NewReplacer(`"size": 1`, `"size": 2`, `"x"`, `"y"`).Replace(document))
	assert.Equal(t, named, edited.Objects()[0])
	assert.NotEqual(t, keyless, edited.Objects()[3])
	assert.NotEqual(t, state.Content(), edited.Content())
}

func TestWhatIsNoPlainState(t *testing.T) {
	for text, want := range map[string]error{
		document[:len(document)/2]: statefile.ErrDamaged, "\x00\x00": statefile.ErrDamaged,
		`{"serial": 1, "encrypted_data": "secret"}`: statefile.ErrNotPlain, `{"version": 3}`: statefile.ErrNotPlain,
	} {
		_, err := statefile.Parse([]byte(text))
		assert.ErrorIs(t, err, want)
	}
}
