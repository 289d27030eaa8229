package tfvalue_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestEscapedTextIsNoTemplate(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 5000 {
		text := make([]byte, random.IntN(8))
		for i := range text {
			text[i] = "$%{}~\na"[random.IntN(7)]
		}
		data, err := json.Marshal(tfvalue.Escape(map[string]any{string(text): string(text)}))
		require.NoError(t, err)
		expr, _ := hcljson.ParseExpression(data, "")
		value, diags := expr.Value(&hcl.EvalContext{})
		require.Empty(t, diags, "%q", text)
		require.Equal(t, string(text), value.GetAttr(string(text)).AsString())
	}
}

func TestNormalizeRefusesWhatItWouldChange(t *testing.T) {
	_, err := tfvalue.Normalize(struct{ List []string }{[]string{"\xff"}})
	require.ErrorContains(t, err, "not UTF-8")
	value, err := tfvalue.Normalize([]string{"\ufffd", `\ufffd`})
	require.NoError(t, err)
	assert.Equal(t, []any{"\ufffd", `\ufffd`}, value)
}

func read(t *testing.T, content string) (map[string]any, error) {
	return tfvalue.ReadFile(filepath.Join(testenv.Dir(t, map[string]string{"file": content}), "file"))
}

func TestFilesAreReadHoweverTheyWereSaved(t *testing.T) {
	want := map[string]any{"n": json.Number("9007199254740993"), "block": map[string]any{"a": []any{"${x}", nil}}}
	for _, content := range []string{
		"n = 9007199254740993\nblock {\n  a = [\"$${x}\", null]\n} # no newline",
		"\ufeffn = 9007199254740993\r\nblock = { a = [\"$${x}\", null] }\r\n",
		"n = 9007199254740993\rblock = { a = [\"$${x}\", null] }\r",
		"\ufeff\n" + `{"//": "note", "n": 9007199254740993, "block": {"a": ["${x}", null]}}`,
	} {
		got, err := read(t, content)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestBadFilesAreNamedAndNotQuoted(t *testing.T) {
	for content, want := range map[string]string{
		"a = 1\nb = 'hunter2'":                  "line 2",
		"{\n\"a\": hunter2}":                    "line 2",
		`{"a": "hunter2"`:                       "whole JSON document",
		"a = 1\na = \"hunter2\"":                `line 2: "a" is given twice`,
		"a {}\na { b = \"hunter2\" }":           `line 2: "a" is given twice`,
		"a {\nb {}\nb = 1\n}":                   `"b" is given twice`,
		`a "hunter2" {}`:                        `"a" has a label`,
		"{\"a\": 1,\n\"a\": \"hunter2\"}":       `line 2: "a" is given twice`,
		`{"a": [{"hunter2": 1, "hunter2": 2}]}`: `an object in "a" has a key twice`,
		"# note\ra = \"hunter2\"\r":             `"a" depends on whether a CR alone ends a line`,
		`["hunter2"]`:                           "one JSON object",
		"a = " + strings.Repeat("[", 100_000):   "nested more than",
	} {
		_, err := read(t, content)
		require.ErrorIs(t, err, fault.Invalid)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOnlyAValueThatHasTheFilesLineEndsIsMarked(t *testing.T) {
	path := filepath.Join(testenv.Dir(t, map[string]string{"file": "text = <<E\r\nx\r\nE\r\nquoted = \"x\\r\\n\"\r\n"}), "file")
	values, err := tfvalue.ReadVariables(path)
	require.NoError(t, err)
	assert.IsType(t, tfvalue.FromCRLF{}, values["text"])
	assert.Equal(t, "x\r\n", values["quoted"])
	normal, err := tfvalue.Normalize(values["text"])
	require.NoError(t, err)
	assert.Equal(t, "x\r\n", normal)
}

// The answers are what came back from terraform_data under Terraform 1.5.7.
func TestOnlyNumbersThatLoseDigitsCountAsRounded(t *testing.T) {
	for number, rounded := range map[string]bool{
		"9223372036854775808": true, "18446744073709551616": true,
		"9007199254740993": false, "9223372036854775807": false, "9223372036854775809": false, "-9223372036854775809": false,
		"18446744073709551557": false, "10000000000000000000": false, "1e22": false, "1e30": false, "0.1": false,
	} {
		assert.Equal(t, rounded, tfvalue.HoldsRounded(cty.ListVal([]cty.Value{cty.MustParseNumberVal(number)})), number)
	}
	assert.True(t, tfvalue.HoldsRoundedFloat(map[string]any{"n": float64(1 << 64)}))
	assert.False(t, tfvalue.HoldsRoundedFloat([]any{1e19, 0.1, nil, math.NaN(), math.Inf(1)}))
}

func TestAnExportThatFailedIsNotAnEmptySetOfValues(t *testing.T) {
	_, err := tfvalue.ReadFile(filepath.Join(testenv.Dir(t, map[string]string{"vars.json": ""}), "vars.json"))
	assert.ErrorContains(t, err, "it is empty")
}

func FuzzReadFile(f *testing.F) {
	f.Add("a = {b = [1e400, \"x\"]}\nc { d = <<-E\n  x\n  E\n}")
	f.Add(`{"a": [1, null]}`)
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := read(t, content); err != nil {
			require.ErrorIs(t, err, fault.Invalid)
		}
	})
}
