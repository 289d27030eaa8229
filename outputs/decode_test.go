package outputs_test

import (
	"encoding/json"
	"log/slog"
	"math"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/outputs"
)

// holding returns a set whose one output, x, is the given JSON.
func holding(t testing.TB, value string) outputs.Set {
	t.Helper()
	return parse(t, `{"x":{"sensitive":false,"value":`+value+`}}`)
}

func fits[T any](t *testing.T, value string, want T) {
	t.Helper()
	assert.Equal(t, want, get[T](t, holding(t, value), "x"), value)
}

func misfits[T any](t *testing.T, value, want string) {
	t.Helper()
	got, err := outputs.Get[T](holding(t, value), "x")
	assert.ErrorIs(t, err, outputs.ErrMismatch, value)
	assert.ErrorContains(t, err, want, value)
	assert.Zero(t, got)
}

func TestARMObjectOutputDecodesIntoAStruct(t *testing.T) {
	set := parse(t, `{
		"clusterProperties": {"type":"object","value":{"fqdn":"a.example","agentPools":[{"count":3}]}},
		"name":     {"type":"String","value":"aks"},
		"quota":    {"type":"Int","value":9223372036854775807},
		"password": {"type":"SecureString"}}`)
	type pool struct{ Count int }
	var got struct {
		Cluster struct {
			FQDN  string `json:"fqdn"`
			Pools []pool `json:"agentPools"`
		} `json:"ClusterProperties"`
		Name     string
		Quota    int64   `json:"quota"`
		Password *string `json:"password"`
	}
	require.NoError(t, set.Decode(&got))
	assert.Equal(t, "a.example", got.Cluster.FQDN)
	assert.Equal(t, []pool{{3}}, got.Cluster.Pools)
	assert.Equal(t, "aks", got.Name)
	assert.Equal(t, int64(math.MaxInt64), got.Quota)
	assert.Nil(t, got.Password)

	_, err := outputs.Get[string](set, "clusterProperties")
	assert.EqualError(t, err, "output clusterProperties is of type object, and cannot be read as string")
	_, err = outputs.Get[string](set, "password")
	assert.ErrorIs(t, err, outputs.ErrMissing)
	assert.ErrorContains(t, err, "withheld")
}

func TestNumbersAreExactOrRefused(t *testing.T) {
	fits(t, "-128", int8(-128))
	fits(t, "1.20e2", 120)
	fits(t, "-0", uint(0))
	fits(t, "18446744073709551615", uint64(math.MaxUint64))
	fits(t, "0.1", 0.1)
	fits(t, "0.1", float32(0.1))
	fits(t, "9223372036854775808", float64(1<<63))
	fits(t, "1e999999999", json.Number("1e999999999"))
	fits[any](t, "[1.10]", []any{json.Number("1.10")})
	fits(t, "1e30", new(big.Int).Exp(big.NewInt(10), big.NewInt(30), nil))
	fits(t, "0.125", big.NewRat(1, 8))
	third := "0." + strings.Repeat("3", 200)
	assert.Equal(t, third, get[*big.Float](t, holding(t, third), "x").Text('f', -1))

	misfits[int8](t, "128", "out of range")
	misfits[uint](t, "-1", "out of range")
	misfits[int64](t, "9223372036854775808", "out of range")
	misfits[int](t, "1.5", "fraction")
	misfits[*big.Int](t, "1.5", "fraction")
	misfits[float64](t, "9007199254740993", "digits would be lost")
	misfits[float32](t, "16777217", "digits would be lost")
	misfits[float64](t, "1e-400", "digits would be lost")
	misfits[float64](t, "1e400", "out of range")
	misfits[*big.Int](t, "1e999999999", "limit of 10000 digits")
	misfits[*big.Rat](t, "1e-99999999999999999999", "limit of 10000 digits")
	misfits[*big.Int](t, `"1"`, "of type string")
}

// maybe is a type that tells null from unset.
type maybe struct{ json string }

func (m *maybe) UnmarshalJSON(data []byte) error {
	m.json = string(data)
	return nil
}

func TestTargets(t *testing.T) {
	fits(t, `"2025-03-04T05:06:07Z"`, time.Date(2025, 3, 4, 5, 6, 7, 0, time.UTC))
	fits(t, `["1h30m","PT1H30M"]`, [2]time.Duration{90 * time.Minute, 90 * time.Minute})
	fits(t, `"10.0.0.0/8"`, netip.MustParsePrefix("10.0.0.0/8"))
	fits(t, `"10.0.0.1"`, net.ParseIP("10.0.0.1"))
	fits(t, `"https://a.example/b"`, &url.URL{Scheme: "https", Host: "a.example", Path: "/b"})
	fits(t, `"WARN"`, slog.LevelWarn)
	fits(t, `"aGk="`, []byte("hi"))
	fits(t, `{"::1":true}`, map[netip.Addr]bool{netip.IPv6Loopback(): true})
	fits(t, `{"80":"http"}`, map[uint16]string{80: "http"})
	fits(t, `{"80":null}`, map[string][]int{"80": nil})
	fits(t, `[null, {"a": 1}]`, []json.RawMessage{[]byte("null"), []byte(`{"a":1}`)})
	fits(t, `[null,2]`, []maybe{{"null"}, {"2"}})
	fits(t, `[1,null]`, []*int{new(1), nil})
	assert.Equal(t, "{a=1}", get[outputs.Set](t, holding(t, `{"a":1}`), "x").String())

	misfits[time.Duration](t, "30", "with a unit")
	misfits[time.Duration](t, `"PT1MS"`, "with a unit")
	misfits[netip.Addr](t, "1", "of type number")
	misfits[[]byte](t, `"hi!"`, "not base64")
	misfits[[1]int](t, "[1,2]", "lengths differ")
	misfits[string](t, "1", "cannot be read as string")
	misfits[int](t, `"1"`, "cannot be read as int")
	misfits[[]int](t, "{}", "of type object")
	misfits[error](t, "[]", "of type array")
	misfits[chan int](t, "true", "chan int")
	misfits[map[int]int](t, `{"1":1,"1.0":2}`, "distinct int")
	misfits[any](t, `{"a":1,"a":2}`, "x.a is repeated")
}

func TestNullIsNotAZeroValue(t *testing.T) {
	set := holding(t, "null")
	_, err := outputs.Get[string](set, "x")
	assert.EqualError(t, err, "output x is null, and is needed as string")
	_, err = outputs.Get[time.Time](set, "x")
	assert.ErrorIs(t, err, outputs.ErrMissing)
	_, err = outputs.Get[any](set, "y")
	assert.ErrorIs(t, err, outputs.ErrMissing)
	assert.Nil(t, get[*string](t, set, "y"))
}

type (
	Base   struct{ Region, Name string }
	extras struct{ Zone string }
)

func TestStructFields(t *testing.T) {
	set, err := outputs.Of(map[string]any{"region": "r", "name": "n", "zone": "z", "port": "5432", "null": nil, "-": "dash"})
	require.NoError(t, err)
	type target struct {
		*Base
		extras
		Name    string
		Port    int           `json:"port,string"`
		Kept    int           `json:"kept,omitempty"`
		Null    int           `json:"null,omitzero"`
		Absent  outputs.Value `json:"absent"`
		Skipped string        `json:"-"`
	}
	got := target{Kept: 1, Null: 2}
	require.NoError(t, set.Decode(&got))
	assert.Equal(t, outputs.Absent, got.Absent.Presence())
	assert.Equal(t, target{Base: &Base{Region: "r"}, extras: extras{"z"}, Name: "n", Port: 5432, Kept: 1, Null: 2, Absent: got.Absent}, got)

	assert.ErrorIs(t, set.Decode(&struct{ *extras }{}), outputs.ErrInvalid)
	assert.ErrorIs(t, set.Decode(&struct {
		Name string `json:"Name"`
	}{}), outputs.ErrMissing)
	for _, wrong := range []any{nil, got, (*target)(nil), new(int)} {
		assert.ErrorIs(t, set.Decode(wrong), outputs.ErrInvalid, "%T", wrong)
	}
}

func TestASetGoesToAnUnmarshalerAsOneObject(t *testing.T) {
	var got maybe
	require.NoError(t, parse(t, `{"a":{"type":"Int","value":1},"b":{"type":"String"},"c":{"type":"SecureString"}}`).Decode(&got))
	assert.Equal(t, `{"a":1,"b":null}`, got.json)
}

func TestEveryProblemIsReportedWithoutValues(t *testing.T) {
	set, err := outputs.Of(map[string]any{
		"ok": "new", "when": "hunter2", "ports": []any{1, "hunter2", 70707}, "users": map[string]string{"hunter2": "x"},
	})
	require.NoError(t, err)
	old := "old"
	target := struct {
		OK    *string
		When  time.Time      `json:"when"`
		Ports []uint16       `json:"ports"`
		Users map[string]int `json:"users"`
		Host  string         `json:"host"`
	}{OK: &old}
	err = set.MarkSensitive("users").Decode(&target)
	assert.EqualError(t, err, `output when is of type string, and cannot be read as time.Time: that type does not accept it
output ports[1] is of type string, and cannot be read as uint16
output ports[2] is of type number, and cannot be read as uint16: it is out of range
output users[(sensitive key)] is of type string, and cannot be read as int
output host does not exist, and is needed as string; use a pointer to allow for that`)
	assert.ErrorIs(t, err, outputs.ErrMismatch)
	assert.ErrorIs(t, err, outputs.ErrMissing)
	assert.Equal(t, "old", *target.OK)
	assert.Nil(t, target.Ports)

	misfits[[]string](t, "["+strings.Repeat("1,", 149)+"1]", "and 50 more problems")
}

func TestPaths(t *testing.T) {
	set := parse(t, `{
		"a":   {"sensitive":false,"type":["map",["tuple",[["set","number"],"bool"]]],"value":{"k.8/s":[[7],true]}},
		"v1.2":{"sensitive":false,"type":["object",{"b":["list","string"]}],"value":{"b":[]}}}`)
	for path, want := range map[string]string{
		`a["k.8/s"]`:       `["tuple",[["set","number"],"bool"]]`,
		`a["k.8/s"][0]`:    `["set","number"]`,
		`a["k.8/s"][0][0]`: `"number"`,
		`v1.2`:             `["object",{"b":["list","string"]}]`,
		`["v1.2"].b`:       `["list","string"]`,
	} {
		assert.Equal(t, want, string(lookup(t, set, path).Type()), path)
	}
	for _, path := range []string{"", ".a", "a.", "a..b", "[0]", "a[", "a[-1]", "a[x]", `a["x]`, `a["x"]y`, "a]", "a[99999999999]"} {
		_, err := set.Lookup(path)
		assert.ErrorIs(t, err, outputs.ErrInvalid, path)
	}
	_, err := set.Lookup("a[0]")
	assert.EqualError(t, err, "output a is of type map, but the path a[0] needs an array there")
}
