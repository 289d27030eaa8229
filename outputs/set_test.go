package outputs_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/outputs"
)

const secret = "hunter2"

const mixed = `{
	"port": {"sensitive":false,"type":"number","value":5432},
	"db":   {"sensitive":true,"type":["object",{"hunter2":"string"}],"value":{"hunter2":"hunter2"}},
	"pw":   {"sensitive":true,"type":"string","value":"hunter2"}}`

func TestNothingPrintsASecret(t *testing.T) {
	set := parse(t, mixed)
	value := lookup(t, set, "pw")
	type exported struct {
		Set    outputs.Set
		Values []outputs.Value
	}
	type unexported struct {
		set     outputs.Set
		value   outputs.Value
		pointer *outputs.Value
		boxed   any
	}
	var out bytes.Buffer
	for _, subject := range []any{
		set, &set, value, &value, lookup(t, set, "db.hunter2"),
		exported{set, []outputs.Value{value}}, &unexported{set, value, &value, &set}, map[string]any{"k": set},
	} {
		for verb := 'A'; verb <= 'z'; verb++ {
			for _, flag := range []string{"", "+", "#", "-40"} {
				fmt.Fprintf(&out, "%"+flag+string(verb)+"\n", subject)
			}
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "x", subject)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "x", subject)
		require.NoError(t, json.NewEncoder(&out).Encode(subject))
	}
	fmt.Fprint(&out, set.Table(), set.Reveal())
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "x", set.Reveal())

	assert.Contains(t, out.String(), "x.port=5432")
	for _, verb := range []string{"%s", "%x", "%X", "%d"} {
		assert.NotContains(t, out.String(), strings.Trim(fmt.Sprintf(verb, []byte(secret)), "[]"))
	}
}

func TestJSONAndReveal(t *testing.T) {
	set := parse(t, mixed)
	hidden, err := json.Marshal(set)
	require.NoError(t, err)
	assert.JSONEq(t, `{"port":{"type":"number","value":5432,"sensitive":false},
		"db":{"type":"object","sensitive":true},"pw":{"type":"string","sensitive":true}}`, string(hidden))

	shown, err := json.Marshal(set.Reveal())
	require.NoError(t, err)
	assert.JSONEq(t, mixed, string(shown))
	assert.Contains(t, set.Reveal().Table(), `pw    string  "hunter2"`)

	var back outputs.Set
	require.NoError(t, json.Unmarshal(hidden, &back))
	assert.Equal(t, "{db=(withheld) port=5432 pw=(withheld)}", back.String())

	unknown, err := json.Marshal(parse(t, plan).Without("part", "pw"))
	require.NoError(t, err)
	assert.Equal(t, "{id=(unknown) none=null}", parse(t, string(unknown)).String())
}

func TestTableUnfoldsLongValues(t *testing.T) {
	long := strings.Repeat("x", 60)
	set, err := outputs.Of(map[string]any{"hosts": []string{long}, "z": long})
	require.NoError(t, err)
	assert.Equal(t, `NAME   TYPE    VALUE
hosts  tuple   [
                 "`+long+`"
               ]
z      string  "`+long+`"
`, set.Table())
}

func TestRevealDoesNotOutliveARebuild(t *testing.T) {
	revealed := parse(t, mixed).Reveal()
	rebuilt, err := outputs.Of(map[string]any{"pw": lookup(t, revealed, "pw")})
	require.NoError(t, err)
	assert.NotContains(t, rebuilt.Table(), secret)
	assert.NotContains(t, parse(t, string(revealed.Store())).Table(), secret)
}

func TestControlsNeverReachTheTerminal(t *testing.T) {
	text := "\x1b[2J\r\n\t\x7f\u009b\u202e"
	set, err := outputs.Of(map[string]any{text: text})
	require.NoError(t, err)
	encoded, err := json.Marshal(set)
	require.NoError(t, err)
	_, mismatch := outputs.Get[int](set, text)
	for _, printed := range []string{set.String(), string(encoded), mismatch.Error(), strings.Split(set.Table(), "\n")[1]} {
		assert.Regexp(t, `^[ -~]+$`, printed)
	}
	assert.Equal(t, text, get[string](t, parse(t, string(encoded)), text))
}

func TestStoreLosesNothing(t *testing.T) {
	for _, document := range []string{mixed, plan, armEntry, "{}", `{"a":{"type":"SecureString"},"b":7}`} {
		set := parse(t, document)
		assert.Equal(t, set, parse(t, string(set.Store())))

		var lossy any
		require.NoError(t, json.Unmarshal(set.Store(), &lossy))
		rewritten, err := json.MarshalIndent(lossy, "", " ")
		require.NoError(t, err)
		assert.Equal(t, set, parse(t, string(rewritten)), "through a store that has only float64")
	}
}

func TestDamagedStoredOutputsStayHidden(t *testing.T) {
	set := parse(t, `{"tfsafe_outputs":1,"outputs":{
		"a":{"presence":"present","value":"1"},
		"b":{"presence":"present","sensitive":false,"value":"{"},
		"c":{"presence":"null","sensitive":false,"value":"1"},
		"d":{"presence":"present","sensitive":false,"value":"1"}}}`)
	assert.Equal(t, "{a=(malformed) b=(malformed) c=(malformed) d=1}", set.String())
}

func TestFlattenDropsNothingSilently(t *testing.T) {
	set := parse(t, `{"s":{"type":"String","value":"a\n\"b\""},"o":{"type":"Object","value":{"z": [1.10, "<"], "a": null}},
		"b":{"type":"Bool","value":true},"n":{"type":"String"},"pw":{"type":"SecureString"}}`)
	data, err := set.Bytes()
	assert.ErrorIs(t, err, outputs.ErrMissing)
	assert.ErrorContains(t, err, "output pw was withheld")
	assert.Equal(t, map[string][]byte{
		"s": []byte("a\n\"b\""), "o": []byte(`{"z":[1.10,"<"],"a":null}`), "b": []byte("true"), "n": []byte("null"),
	}, data)
}

func TestDerivedSetsLeaveTheOriginal(t *testing.T) {
	set := parse(t, mixed)
	public, sensitive := set.Split()
	assert.Equal(t, []string{"port"}, public.Names())
	assert.Equal(t, []string{"db", "pw"}, sensitive.Names())
	assert.Equal(t, []string{"port", "pw"}, set.Without("db", "PW", "other").Names())
	assert.Equal(t, "{port=(sensitive)}", public.MarkSensitive("port", "other").String())

	db, err := set.Sub("db")
	require.NoError(t, err)
	assert.True(t, lookup(t, db, secret).Sensitive())
	assert.Equal(t, secret, get[string](t, db, secret))
	_, err = set.Sub("port")
	assert.ErrorIs(t, err, outputs.ErrMismatch)
	_, err = set.Sub("other")
	assert.ErrorIs(t, err, outputs.ErrMissing)

	assert.Equal(t, parse(t, mixed), set)
}

func TestZeroValues(t *testing.T) {
	var set outputs.Set
	assert.Equal(t, set, parse(t, string(set.Store())))
	assert.Equal(t, "No outputs.\n", set.Table())
	encoded, err := json.Marshal([]any{set, outputs.Value{}})
	require.NoError(t, err)
	assert.JSONEq(t, `[{},{"presence":"absent","sensitive":false}]`, string(encoded))
}

func TestOf(t *testing.T) {
	set, err := outputs.Of(map[string]any{"a": map[string]any{"l": []any{1, "<", nil}, "e": struct{}{}}, "ttl": time.Minute, "s": `\ufffd` + "\uFFFD"})
	require.NoError(t, err)
	assert.Equal(t, `{"e":{},"l":[1,"<",null]}`, string(lookup(t, set, "a").JSON()))
	assert.Equal(t, `["object",{"e":["object",{}],"l":["tuple",["number","string","dynamic"]]}]`, string(lookup(t, set, "a").Type()))
	assert.Equal(t, time.Minute, get[time.Duration](t, set, "ttl"))

	for _, bad := range []map[string]any{{"a": math.NaN()}, {"a": func() {}}, {"\xff": 1}, {"a": []string{"\xff"}}, {"a": json.RawMessage("\"\xff\"")}} {
		_, err := outputs.Of(bad)
		assert.ErrorIs(t, err, outputs.ErrInvalid, bad)
	}
}
