package gateway

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// CookieValue is for the tests that play Terraform.
var _, CookieValue, _ = strings.Cut(cookie, "=")

func nested(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func varint(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

func named(number protowire.Number, name string) []byte {
	return nested(number, nested(2, []byte("its schema")), nested(1, []byte(name)))
}

func TestTrimDropsOnlyUnusedTypes(t *testing.T) {
	var whole, want []byte
	for number := protowire.Number(1); number <= 20; number++ {
		whole, want = slices.Concat(whole, named(number, "used"), named(number, "unused")), append(want, named(number, "used")...)
		if isTypes := number == 2 || number == 3 || number == 8 || number == 9 || number == 11; !isTypes {
			want = append(want, named(number, "unused")...)
		}
	}
	schema := Schema{Protocol: 6, Types: whole, Identities: slices.Concat(named(1, "unused"), named(1, "used"), varint(9, 1)), HasIdentities: true}
	trimmed, err := schema.Trim(map[string]bool{"used": true})
	require.NoError(t, err)
	assert.Equal(t, Schema{6, want, slices.Concat(named(1, "used"), varint(9, 1)), true}, trimmed)

	_, err = Schema{Types: whole[:len(whole)-1]}.Trim(nil)
	assert.ErrorContains(t, err, "malformed")
}

func TestAReplyIsReadForErrorsAndCapabilities(t *testing.T) {
	assert.NoError(t, Schema{Types: nested(4, varint(1, 2), nested(2, []byte("a warning")))}.check())
	assert.ErrorContains(t, Schema{Types: nested(4, varint(1, 1), nested(2, []byte("broken")))}.check(), "broken")
	assert.ErrorContains(t, Schema{Identities: nested(2, varint(1, 1), nested(2, []byte("broken")))}.check(), "broken")

	assert.True(t, Schema{}.mustBeAsked())
	assert.True(t, Schema{Types: nested(6, varint(1, 1))}.mustBeAsked())
	assert.False(t, Schema{Types: nested(6, varint(1, 1), varint(2, 1))}.mustBeAsked())
}

func TestNamesCoverEveryPlaceOfAType(t *testing.T) {
	module, err := tfconfig.Load(t.Context(), testenv.Dir(t, map[string]string{
		"a.tf": `import { to = module.m.x_imported.a["k"] }
			moved { from = x_moved-away.a }
			removed { from = x_removed.a }`,
		"b.tf.json": `{"resource": {"x\u005fescaped": {"a": {}}}, "check": {"c": {"data": {"x_checked": {"a": {}}}}}}`,
	}), false)
	require.NoError(t, err)
	names := Names([]*tfconfig.Module{module}, &statefile.State{Resources: []statefile.Resource{{Type: "x_stored"}}})
	for _, name := range []string{"x_imported", "x_moved-away", "x_removed", "x_escaped", "x_checked", "x_stored"} {
		assert.True(t, names[name], name)
	}
	assert.False(t, names["x_moved"])
}

func TestEveryDamageToAnEntryIsNoticed(t *testing.T) {
	e, schema := entry{filepath.Join(t.TempDir(), "entry"), "key"}, Schema{5, named(2, "a"), named(1, "a"), true}
	require.NoError(t, e.write(schema))
	read, err := e.read()
	require.NoError(t, err)
	assert.Equal(t, schema, read)
	_, err = entry{e.path, "other"}.read()
	assert.ErrorIs(t, err, errDamaged, "a file under another's name")

	intact, err := os.ReadFile(e.path)
	require.NoError(t, err)
	for i := range intact {
		flipped := slices.Clone(intact)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, intact[:i], make([]byte, i)} {
			require.NoError(t, os.WriteFile(e.path, damaged, 0o600))
			_, err := e.read()
			require.ErrorIs(t, err, errDamaged, "at byte %d", i)
		}
	}
}

func TestOnlyUnusedEntriesExpire(t *testing.T) {
	dir := t.TempDir()
	used, unused := entry{filepath.Join(dir, "used"), "used"}, entry{filepath.Join(dir, "unused"), "unused"}
	for _, e := range []entry{used, unused} {
		require.NoError(t, e.write(Schema{Protocol: 5}))
		require.NoError(t, os.Chtimes(e.path, time.Time{}, time.Now().Add(-expireAfter-time.Hour)))
	}
	_, err := used.read()
	require.NoError(t, err)
	expire(dir)
	assert.FileExists(t, used.path)
	assert.NoFileExists(t, unused.path)
}

func TestWhichVariablesDiscardASchema(t *testing.T) {
	type effect struct{ onKey, onInstallKey bool }
	for variable, want := range map[string]effect{
		"HOSTNAME=web-5d8f": {}, "SHLVL=1": {}, "JOB_COMPLETION_INDEX=0": {}, "https_proxy=http://proxy": {}, "TF_VAR_on=true": {}, "EMPTY=": {},
		"KUBERNETES_SERVICE_HOST=10.0.0.1": {}, "KUBERNETES_PORT_443_TCP_PROTO=tcp": {}, "MY_DB_SERVICE_HOST=fd00::a": {}, "MY_DB_SERVICE_PORT_SQL=5432": {},
		"MY_DB_PORT=tcp://10.0.0.7:5432": {}, "MY_DB_PORT_53_UDP=udp://10.0.0.7:53": {}, "MY_DB_PORT_5432_TCP_ADDR=10.0.0.7": {},
		"PG_PORT=5432": {onKey: true}, "VAULT_SERVICE_HOST=vault.internal": {onKey: true}, "AWS_REGION=eu-west-1": {onKey: true},
		"ARM_FIVEPOINTZERO_BETA=true": {true, true}, "FEATURE=Off": {true, true},
	} {
		name, value, _ := strings.Cut(variable, "=")
		plain, set := Source{Hash: "h"}, Source{Hash: "h", Env: map[string]string{name: value}}
		assert.Equal(t, want, effect{set.key() != plain.key(), set.installKey() != plain.installKey()}, variable)
	}
}
