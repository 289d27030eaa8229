package outputs

import (
	"encoding/json"
	"errors"
	"math/big"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/text"
)

// samples has a small document of each shape.
var samples = []string{
	`{"a":{"sensitive":true,"type":["list","number"],"value":[1,2.5e3,-0]}}`,
	`{"version":4,"serial":1,"outputs":{"a":{"type":["object",{"b":"string"}],"value":{"b":"\u001b\ud83d\ude00"}}},"resources":[]}`,
	`{"version":3,"modules":[{"path":["root"],"outputs":{"a":{"type":"string","value":"1s"}}}]}`,
	`{"version":1,"modules":[{"path":["root"],"outputs":{"a":"x"}}]}`,
	`{"format_version":"1.0","values":{"outputs":{"a":{"sensitive":false,"value":null}}}}`,
	`{"format_version":"1.2","planned_values":{"outputs":{"a":{"sensitive":false}}},"output_changes":{"a":{"actions":["create"],"after":{"b":[1,null]},"after_unknown":{"b":[false,true],"c":true}}}}`,
	`{"@level":"info","type":"version","ui":"1.2"}` + "\n" + `{"@level":"info","type":"outputs","outputs":{"a":{"sensitive":false,"action":"create"}}}`,
	`{"properties":{"provisioningState":"Succeeded","outputs":{"A":{"type":"SecureString"},"b":{"type":"Int","value":1e400}}}}`,
	`"{\"a\":{\"type\":\"Bool\",\"value\":true}}"`,
	`{"Stacks":[{"Outputs":[{"OutputKey":"a","OutputValue":"1"}]}]}`,
	`{"a":{"b":["[secret]",1]}}`,
	"2025-01-01T00:00:00.0Z \x1b[0m[command] terraform\r\n2025-01-01T00:00:00.0Z {}\r\n",
}

func FuzzParse(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := newNode(data); !errors.Is(err, errTooDeep) {
			require.Equal(t, json.Valid(data), err == nil, "the scanner and encoding/json disagree")
		}
		for _, format := range []Format{"", OutputJSON, ARM, Pulumi} {
			set, err := ParseAs(format, data)
			checkResult(t, set, err)
		}
	})
}

func FuzzStored(f *testing.F) {
	for _, sample := range samples {
		if set, err := Parse([]byte(sample)); err == nil {
			f.Add(set.Store())
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := ParseAs(Stored, data)
		checkResult(t, set, err)
	})
}

func FuzzPath(f *testing.F) {
	for _, path := range []string{"a", "a.b[1]", `a["c"].d`, `["a"]["\u0062"][0]`, "a..", "a[-1]", "\x80"} {
		f.Add(path)
	}
	plan, err := Parse([]byte(samples[5]))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, path string) {
		if _, err := Get[any](plan, path); err != nil {
			checkReason(t, err)
		}
		if utf8.ValidString(path) {
			steps, err := parsePath(joinPath(joinPath("", path), path))
			require.NoError(t, err)
			require.Equal(t, []step{{key: path}, {key: path}}, steps)
		}
	})
}

func checkReason(t *testing.T, err error) {
	require.True(t, errors.Is(err, ErrInvalid) || errors.Is(err, ErrMissing) || errors.Is(err, ErrMismatch), err)
	require.Equal(t, text.Escape(err.Error()), err.Error())
}

// checkResult holds any result of parsing to the package's promises.
func checkResult(t *testing.T, set Set, err error) {
	if err != nil {
		checkReason(t, err)
		require.Zero(t, set.Len())
		return
	}
	reloaded, err := Parse(set.Store())
	require.NoError(t, err)
	require.Equal(t, set, reloaded)

	encoded, err := set.Reveal().MarshalJSON()
	require.NoError(t, err)
	require.True(t, json.Valid(encoded))
	table := set.Reveal().Table()
	require.False(t, strings.ContainsFunc(string(encoded)+strings.ReplaceAll(table, "\n", ""), text.Unsafe))

	for _, value := range set.All() {
		for _, target := range []any{
			new(any), new(int8), new(float32), new(big.Float), new(time.Duration), new(Set),
			new([]*uint), new(map[int]Value), new(struct{ B []byte }),
		} {
			if err := value.Decode(target); err != nil {
				checkReason(t, err)
			}
		}
	}
}
