package outputs_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/outputs"
)

func parse(t testing.TB, text string) outputs.Set {
	t.Helper()
	set, err := outputs.Parse([]byte(text))
	require.NoError(t, err)
	return set
}

func lookup(t testing.TB, set outputs.Set, path string) outputs.Value {
	t.Helper()
	value, err := set.Lookup(path)
	require.NoError(t, err)
	return value
}

func get[T any](t testing.TB, set outputs.Set, path string) T {
	t.Helper()
	value, err := outputs.Get[T](set, path)
	require.NoError(t, err)
	return value
}

const (
	bigEntry     = `{"n":{"sensitive":false,"type":"number","value":9007199254740993}}`
	armEntry     = `{"n":{"type":"Int","value":9007199254740993}}`
	stackOutputs = `[{"OutputKey":"n","OutputValue":"9007199254740993","ExportName":"x"}]`
	applied      = `{"@level":"info","type":"outputs","outputs":` + bigEntry + "}\n"
	planned      = `{"@level":"info","type":"outputs","outputs":{"n":{"sensitive":false,"action":"create"}}}` + "\n"
	applyStart   = `{"@level":"info","type":"apply_start","hook":{"action":"create"}}` + "\n"
)

func TestEveryFormatGivesTheSameDigits(t *testing.T) {
	content, err := json.Marshal(armEntry)
	require.NoError(t, err)
	for format, documents := range map[outputs.Format][]string{
		outputs.OutputJSON: {bigEntry, `{"exists":true,"outputs":` + bigEntry + `}`},
		outputs.State: {
			`{"resources":[{"outputs":{"x":1}}],"version":4,"outputs":` + bigEntry + `}`,
			`{"version":2,"modules":[{"path":["root","child"],"outputs":{"x":1}},{"path":["root"],"outputs":` + bigEntry + `}]}`,
			`{"version":1,"modules":[{"path":["root"],"outputs":{"n":"9007199254740993"}}]}`,
		},
		outputs.Show: {
			`{"format_version":"1.99","values":{"outputs":` + bigEntry + `}}`,
			`{"format_version":"1.2","planned_values":{"outputs":` + bigEntry + `}}`,
		},
		outputs.Events: {planned + applyStart + applied, "[" + planned + "," + applied + "]"},
		outputs.ARM: {
			armEntry,
			string(content),
			`{"outputs":` + armEntry + `}`,
			`{"type":"Microsoft.Resources/deployments","properties":{"error":null,"outputs":` + armEntry + `}}`,
			`[{"properties":{"outputs":` + armEntry + `}}]`,
			`{"provisioningState":"succeeded","outputs":` + armEntry + `}`,
			`{"ProvisioningState":"Succeeded","Outputs":{"n":{"Type":"Int","Value":9007199254740993}}}`,
		},
		outputs.CloudFormation: {
			`{"Stacks":[{"Outputs":` + stackOutputs + `}]}`,
			`{"StackName":"s","Outputs":` + stackOutputs + `}`,
			stackOutputs,
		},
		outputs.Stored: {`{"tfsafe_outputs":1,"outputs":{"n":{"presence":"present","sensitive":false,"value":"9007199254740993"}}}`},
	} {
		for _, document := range documents {
			named, err := outputs.ParseAs(format, []byte(document))
			require.NoError(t, err, document)
			assert.Equal(t, named, parse(t, document), document)
			texts, err := named.Strings()
			require.NoError(t, err, document)
			assert.Equal(t, map[string]string{"n": "9007199254740993"}, texts, document)
		}
	}
}

func TestNoOutputsIsAnEmptySet(t *testing.T) {
	for _, document := range []string{
		`{}`, `{"version":4,"serial":0}`, `{"version":4.0,"outputs":null}`, `{"format_version":"1.0"}`,
		`{"properties":{"outputs":{}}}`, `{"@level":"info","type":"outputs","outputs":{}}`, `"{}"`,
	} {
		assert.Zero(t, parse(t, document).Len(), document)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for reason, cases := range map[error]map[string]string{
		outputs.ErrInvalid: {
			" \r\n":                      "is empty",
			"port = 5432\n":              "terraform output -json",
			"web-1 | " + bigEntry:        "remove any prefix",
			`{"port":5432}`:              `"pulumi"`,
			`{"version":5,"outputs":{}}`: "format version 5",
			`{"version":0,"serial":1}`:   "unreadable format version",
			`{"version":4,"outputs":[]}`: "its outputs are a JSON array",
			`{"version":4,"outputs":{},"outputs":` + bigEntry + `}`: "repeats a top-level key",
			`{"version":3,"backend":{"type":"s3"}}`:                 "only points to a backend",
			`{"serial":1,"encrypted_data":"AA=="}`:                  "encrypted",
			`{"format_version":"2.0","values":{}}`:                  "format version 2",
			`{"format_version":"1.0","valid":true}`:                 "holds no outputs",
			`{"@level":"info","type":"version","ui":"2.0"}`:         "format version 2",
			`{"tfsafe_outputs":2,"outputs":[]}`:                     "format version 2",
			`{"tfsafe_outputs":1}`:                                  "damaged",
			`{"$schema":"x","outputs":` + armEntry + `}`:            "ARM template",
			`{"error":{"code":"DeploymentNotFound"}}`:               "error response",
			`{"Stacks":[{},{}]}`:                                    "--stack-name",
			`{"Stacks":[{"Outputs":[{}]}]}`:                         "no OutputKey",
			`"{\"a\":"`:                                             "output_content",
			bigEntry + "\n" + armEntry:                              "lines 1 and 2",
			applied + applied:                                       "ambiguous",
			applied + bigEntry:                                      "ambiguous",
			"[" + armEntry + "," + armEntry + "]":                   "ambiguous",
			"{\n\"a\":\nWarning: x\n1}":                             "not valid JSON at line 3, column 1",
			`{"a":[1, ]}`:                                           "column 10: remove the comma",
			`{"a":NaN}`:                                             "no NaN",
			"{\"a\":1 // one\n}":                                    "no comments",
			`{"a":***}`:                                             "masked a secret",
			"{\"a\":\"b\r\nc\"}":                                    "wrapped",
			`"outputs":` + "\n" + bigEntry + "\n}":                  "beginning is missing",
			bigEntry + ",\n" + bigEntry:                             "not valid JSON",
			`{"a":` + strings.Repeat("[", 1<<20):                    "limit of 512 levels",
			strings.Repeat("[\n", 1<<20):                            "limit of 512 levels",
		},
		outputs.ErrMissing: {
			`{"properties":{"provisioningState":"Running","outputs":null}}`: `"Running"`,
			`{"Stacks":[{"StackStatus":"CREATE_IN_PROGRESS"}]}`:             "CREATE_IN_PROGRESS",
			`{"format_version":"1.2","planned_values":{},"errored":true}`:   "plan failed",
			applyStart:           "cut short",
			planned + applyStart: "cut short",
			planned + `{"@level":"error","type":"diagnostic"}`: "run that failed",
		},
	} {
		for document, want := range cases {
			_, err := outputs.Parse([]byte(document))
			assert.ErrorIs(t, err, reason, "%.80s", document)
			assert.ErrorContains(t, err, want, "%.80s", document)
		}
	}
}

func TestANamedFormatIsEnforced(t *testing.T) {
	_, err := outputs.ParseAs(outputs.State, []byte(bigEntry))
	assert.ErrorContains(t, err, `has the format "output", not "state"`)
	_, err = outputs.ParseAs("yaml", []byte(bigEntry))
	assert.ErrorIs(t, err, outputs.ErrInvalid)

	set, err := outputs.ParseAs(outputs.Events, []byte(applied+armEntry))
	require.NoError(t, err)
	assert.Equal(t, "number", lookup(t, set, "n").Kind())
}

func TestOversizeIsRefusedUnread(t *testing.T) {
	_, err := outputs.Parse(make([]byte, outputs.MaxSize+1))
	assert.ErrorContains(t, err, "limit of 1024 MiB")
}

const indentedState = `{
  "version": 4,
  "outputs": {
    "list": {
      "type": ["list", ["map", "string"]],
      "value": [
        {
          "name": "Zoë 😀"
        }
      ]
    }
  },
  "resources": [
    {
      "x": {"type": "string", "value": "not an output"}
    }
  ]
}`

func TestAnyCutIsRefused(t *testing.T) {
	for i := 1; i < len(indentedState); i++ {
		_, err := outputs.Parse([]byte(indentedState[:i]))
		require.ErrorIs(t, err, outputs.ErrInvalid, "first %d bytes", i)
		if !strings.Contains(err.Error(), "UTF-8") {
			require.ErrorContains(t, err, "cut short", "first %d bytes", i)
		}
		_, err = outputs.Parse([]byte(indentedState[i:]))
		require.ErrorIs(t, err, outputs.ErrInvalid, "without the first %d bytes", i)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	crlf := strings.ReplaceAll(indentedState, "\n", "\r\n")
	var powerShell []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + crlf)) {
		powerShell = binary.LittleEndian.AppendUint16(powerShell, unit)
	}
	stamp := "2025-03-04T05:06:07.1234567Z "
	stamped := stamp + strings.ReplaceAll(indentedState, "\n", "\n"+stamp)
	for name, text := range map[string]string{
		"mark":            "\ufeff" + indentedState,
		"CRLF":            crlf,
		"PowerShell":      string(powerShell),
		"setup-terraform": "[command]/tmp/terraform-bin state pull\n" + indentedState + "\n::debug::stdout: {%0A \"version\": 4%0A}\n::debug::exitcode: 0\n",
		"warning":         "\x1b[33m╷\x1b[0m\n│ Warning: Deprecated\n│   3: tags = {\n╵\n" + indentedState + "\nWARNING: {done}",
		"after an apply":  "Outputs:\n\nlist = [\n  {\n    \"a\" = 1\n  },\n  {},\n  [\n    {},\n  ],\n  \"{b\",\n]\n" + indentedState,
		"other JSON":      `{"terraform_version":"1.14.9","platform":"linux_amd64"}` + "\n" + indentedState,
		"jq's colours":    strings.ReplaceAll(indentedState, `"version"`, "\x1b[34;1m\"version\"\x1b[0m"),
		"timestamps":      stamp + "##[group]Run\n" + stamped,
		"later stamps":    "Started by a timer\n" + stamped,
		"prompt":          "$ terraform state pull\n" + indentedState + "user@host:~$ ",
	} {
		set, err := outputs.Parse([]byte(text))
		if assert.NoError(t, err, name) {
			assert.Equal(t, parse(t, indentedState), set, name)
		}
	}
}

func TestParseKeepsNothingOfItsInput(t *testing.T) {
	data := []byte(bigEntry)
	set, err := outputs.Parse(data)
	require.NoError(t, err)
	clear(data)
	clear(lookup(t, set, "n").JSON())
	clear(lookup(t, set, "n").Type())
	assert.Equal(t, parse(t, bigEntry), set)
}

func TestOutputsMayBeNamedLikeEnvelopes(t *testing.T) {
	for _, name := range []string{
		"version", "outputs", "properties", "format_version", "Stacks", "@level", "type", "value",
		"sensitive", "provisioningState", "$schema", "error", "tfsafe_outputs", "encrypted_data",
	} {
		for _, entry := range []string{
			`{"sensitive":false,"type":["object",{"outputs":"string"}],"value":{"outputs":"x"}}`,
			`{"type":"Object","value":{"outputs":"x"}}`,
		} {
			bare := fmt.Sprintf(`{%q:%s,"serial":%[2]s}`, name, entry)
			for _, document := range []string{bare, `{"outputs":` + bare + `}`} {
				assert.Equal(t, "x", get[string](t, parse(t, document), name+".outputs"), document)
			}
		}
	}
}

func TestOneOddOutputSpoilsNoOther(t *testing.T) {
	set := parse(t, `{"version":4,"outputs":{
		"good":   {"type":"string","value":"x"},
		"novel":  {"type":["quantum",{"a":1}],"value":[1]},
		"flag":   {"type":"string","value":"s","sensitive":"yes"},
		"bare":   7,
		"empty":  {"type":"string"},
		"double": {"value":1,"value":2},
		"twice":  {"value":1,"sensitive":true}, "twice":{"value":2}}}`)
	assert.Equal(t, `{bare=(malformed) double=(malformed) empty=(malformed) flag=(sensitive) good="x" novel=[1] twice=(malformed)}`, set.String())
	assert.Equal(t, "quantum", lookup(t, set, "novel").Kind())
	_, err := outputs.Get[*int](set, "twice")
	assert.ErrorIs(t, err, outputs.ErrMismatch)

	assert.Equal(t, `{a="x" b=(malformed)}`, parse(t, `{"a":{"type":"String","value":"x"},"b":null}`).String())
}

func TestARM(t *testing.T) {
	set := parse(t, `{
		"servicePrincipalId": {"type":"String","value":"id"},
		"pw":    {"type":"SecureString"},
		"keys":  {"type":"secureObject","value":{"a":"k"}},
		"unset": {"type":"String"},
		"new":   {"type":"Decimal128","value":1.10},
		"tags":  {"type":"Object","value":{"Env":"a","env":"b","Owner":"c"}},
		"url":   {"type":"String","value":"1"}, "URL": {"type":"String","value":"2"}}`)
	assert.Equal(t, `{URL="2" keys=(sensitive) new=1.10 pw=(withheld) servicePrincipalId="id" tags={"Env":"a","env":"b","Owner":"c"} unset=null url="1"}`, set.String())
	assert.Equal(t, "id", get[string](t, set, "ServicePrincipalId"))
	assert.Equal(t, "c", get[string](t, set, "TAGS.owner"))
	assert.Equal(t, "b", get[string](t, set, "tags.env"))
	assert.JSONEq(t, `"Decimal128"`, string(lookup(t, set, "new").Type()))
	assert.True(t, lookup(t, set, "PW").Sensitive())
	assert.True(t, lookup(t, set, "keys.a").Sensitive())
	assert.NotContains(t, set.Without("PW").Names(), "pw")
	for _, path := range []string{"url", "Url", "tags.ENV"} {
		_, err := set.Lookup(path)
		assert.ErrorIs(t, err, outputs.ErrMismatch)
		assert.ErrorContains(t, err, "ambiguous")
	}
	assert.Equal(t, outputs.Absent, lookup(t, parse(t, bigEntry), "N").Presence(), "Terraform's names are exact")
}

const plan = `{"format_version":"1.2",
	"planned_values":{"outputs":{"id":{"sensitive":false},"part":{"sensitive":false},"pw":{"sensitive":true}}},
	"output_changes":{
		"id":   {"actions":["create"],"after_unknown":true},
		"pw":   {"actions":["create"],"after_unknown":true,"after_sensitive":true},
		"part": {"actions":["update"],"after":{"a":1,"l":["x",null,null]},"after_unknown":{"b":true,"l":[false,true,false]}},
		"none": {"actions":["no-op"],"after":null,"after_unknown":false},
		"gone": {"actions":["delete"],"before":1,"after":null}}}`

func TestPlanTellsUnknownFromNull(t *testing.T) {
	set := parse(t, plan)
	for path, want := range map[string]outputs.Presence{
		"id": outputs.Unknown, "id.x[0]": outputs.Unknown, "none": outputs.Null, "none.x": outputs.Absent, "gone": outputs.Absent,
		"part": outputs.Unknown, "part.a": outputs.Present, "part.b": outputs.Unknown, "part.c": outputs.Absent,
		"part.l[0]": outputs.Present, "part.l[1]": outputs.Unknown, "part.l[2]": outputs.Null, "part.l[3]": outputs.Absent,
	} {
		assert.Equal(t, want, lookup(t, set, path).Presence(), path)
	}
	assert.Nil(t, lookup(t, set, "part").JSON())
	assert.Equal(t, 1, get[struct{ A int }](t, set, "part").A)

	_, err := outputs.Get[any](set, "part")
	assert.ErrorContains(t, err, "part.b is not known")
	assert.ErrorContains(t, err, "part.l[1] is not known")
	_, err = outputs.Get[json.RawMessage](set, "part")
	assert.ErrorIs(t, err, outputs.ErrMissing)
}

func TestPlanEventsHaveNoValues(t *testing.T) {
	set := parse(t, `{"@level":"info","type":"outputs","outputs":{
		"a":{"sensitive":false,"action":"update"},"b":{"sensitive":false,"action":"noop"},"c":{"sensitive":false,"action":"delete"}}}`)
	assert.Equal(t, "{a=(unknown) b=(withheld)}", set.String())
}

func TestPulumi(t *testing.T) {
	set, err := outputs.ParseAs(outputs.Pulumi, []byte(`{"version":4,"serial":1,"pw":"[secret]","db":{"host":"h","keys":["[secret]"]}}`))
	require.NoError(t, err)
	assert.Equal(t, "{db=(withheld) pw=(withheld) serial=1 version=4}", set.String())
	assert.Equal(t, "h", get[string](t, set, "db.host"))
	assert.Equal(t, outputs.Withheld, lookup(t, set, "db.keys[0]").Presence())
	assert.Equal(t, set, parse(t, string(set.Store())))
}
