package hclfile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shape is an expression that can be made any number of levels deep.
type shape struct {
	before, core, after string
	allowed, refused    int
}

func (s shape) at(depth int) string {
	return strings.Repeat(s.before, depth) + s.core + strings.Repeat(s.after, depth)
}

var shapes = map[string]shape{
	"lists":             {"[", "", "]", 990, 1001},
	"objects":           {"{a=", "1", "}", 990, 1001},
	"parentheses":       {"(", "1", ")", 990, 1001},
	"calls":             {"f(", "1", ")", 990, 1001},
	"templates":         {`"${`, "1", `}"`, 490, 501},
	"heredocs":          {"<<E\n${", "1", "}\nE\n", 490, 501},
	"for":               {"[for a in b : ", "1", "]", 990, 1001},
	"not":               {"!", "true", "", 9900, 10_001},
	"minus":             {"-", "1", "", 9900, 10_001},
	"conditionals":      {"a ? b : ", "c", "", 9900, 10_001},
	"sums":              {"1 + ", "1", "", 9900, 10_001},
	"attributes":        {"", "f()", ".a", 9900, 10_001},
	"indexes":           {"", "a", "[b]", 9900, 10_010},
	"splats":            {"", "a", "[*]", 9900, 10_010},
	"chains in a chain": {"(", "1", strings.Repeat("+1", 100) + ")", 80, 100},
}

func TestEveryKindOfNestingHasALimit(t *testing.T) {
	entries := map[string]func(expr string) error{
		"module": func(expr string) error { return parse("a.tf", "a = ("+expr+")\n") },
		"values": func(expr string) error {
			_, err := ParseValues([]byte("a = ("+expr+")\n"), "")
			return err
		},
		"expression": func(expr string) error {
			_, err := ParseExpression([]byte(expr))
			return err
		},
		"JSON string": func(expr string) error {
			quoted, _ := json.Marshal("${" + expr + "}")
			return parse("a.tf.json", `{"a": `+strings.Replace(string(quoted), "$", `\u0024`, 1)+"}")
		},
	}
	for name, s := range shapes {
		for entry, parse := range entries {
			assert.NoError(t, parse(s.at(s.allowed)), "%s in a %s", name, entry)
			assert.ErrorIs(t, parse(s.at(s.refused)), ErrLimit, "%s in a %s", name, entry)
		}
	}
}

func parse(name, text string) error {
	_, err := new(Modules).Parse([]byte(text), name)
	return err
}

func TestNestingCannotBeHidden(t *testing.T) {
	many := func(text string) string { return strings.Repeat(text, maxDepth+1) }
	for name, text := range map[string]string{
		"blocks.tf":           many("a {\n") + many("}\n"),
		"unclosed.tf":         "a = " + many("["),
		"wrong closers.tf":    "a = " + many("[)"),
		"closers first.tf":    many("]") + "\na = " + many("["),
		"directives.tf":       `a = "` + many("%{if a}") + many("%{endif}") + `"`,
		"lines in a list.tf":  "a = [" + many("1 + # and\n") + "1]",
		"lines in a for.tf":   "a = {\nfor k in b : k => " + many("1 +\n") + "1}",
		"skipped closers.tf":  strings.Repeat("a {\nb }\n", maxBlocks+1),
		"after a fault.tf":    "a = \"\n\"\nb = " + many("["),
		"blocks after one.tf": "\xff\n" + strings.Repeat("a {\nb }\n", maxBlocks+1),
		"lists.tf.json":       many("["),
		"objects.tf.json":     many(`{"a":`),
		"escapes.tf.json":     `["\\", "\"", ` + many("["),
		"eaten quote.tf.json": "[\"\u0600\",\"," + many("["),
	} {
		err := parse(name, text)
		assert.ErrorIs(t, err, ErrLimit, name)
		assert.ErrorContains(t, err, name)
	}
}

func TestLongIsNotDeep(t *testing.T) {
	many := func(text string) string { return strings.Repeat(text, maxDepth+1) }
	var attributes strings.Builder
	for i := range maxDepth + 1 {
		fmt.Fprintf(&attributes, "a%d = var.a[0] # note\n", i)
	}
	for name, text := range map[string]string{
		"blocks.tf":     many("a \"b\" {\nc = d.e\n}\n"),
		"attributes.tf": attributes.String(),
		"object.tf":     "a = {\n" + attributes.String() + "}",
		"list.tf":       "a = [" + many("-a.b[0],") + "]",
		"template.tf":   "a = <<E\n" + many("%{if a}${a.b[0]}%{endif} [(-\n") + "E\n",
		"comment.tf":    many("# [({\n"),
		"text.tf.json":  `{"a": "` + many("[{") + `", "b": [` + many("[],") + "1]}",
	} {
		assert.NoError(t, parse(name, text), name)
	}
}

func TestAModuleTreeHasATotal(t *testing.T) {
	for _, nearlyFull := range []Modules{{size: MaxTotalSize - 10}, {tokens: maxTotalTokens - 7}} {
		_, err := nearlyFull.Parse([]byte("a = 1\n"), "a.tf")
		require.NoError(t, err)
		_, err = nearlyFull.Parse([]byte("a = 1\n"), "b.tf")
		assert.ErrorContains(t, err, "b.tf: a limit is passed: the modules together")
	}
}

func TestTheCLIConfigurationHasTheLimit(t *testing.T) {
	many := func(text string) string { return strings.Repeat(text, maxNesting+1) }
	for _, text := range []string{"a = " + many("["), many("a {"), many(`{"a":`), many("label /**/ ") + "{}"} {
		_, err := ParseLegacy([]byte(text))
		assert.ErrorIs(t, err, ErrLimit, text[:10])
	}
	_, err := ParseLegacy([]byte(many("credentials \"a\" {\ntoken = \"[{\"\n}\n")))
	assert.NoError(t, err)
}

// treeDepth is a walker that measures a syntax tree.
type treeDepth struct{ now, most int }

func (d *treeDepth) Enter(hclsyntax.Node) hcl.Diagnostics {
	d.now++
	d.most = max(d.most, d.now)
	return nil
}

func (d *treeDepth) Exit(hclsyntax.Node) hcl.Diagnostics { d.now--; return nil }

// Whatever is repeated, and however it nests, no accepted text gives a deep tree.
func FuzzDepth(f *testing.F) {
	for _, s := range shapes {
		f.Add(s.before, s.core, s.after[:min(len(s.after), 9)])
	}
	f.Fuzz(func(t *testing.T, before, core, after string) {
		if len(before)+len(after) > 24 {
			t.Skip("too slow when repeated")
		}
		parsed, err := ParseValues([]byte("a = "+shape{before: before, core: core, after: after}.at(2*maxDepth)+"\n"), "")
		var depth treeDepth
		if err == nil {
			_ = hclsyntax.Walk(parsed.(*hclsyntax.Body), &depth)
		}
		assert.Less(t, depth.most, 2*maxDepth)
	})
}
