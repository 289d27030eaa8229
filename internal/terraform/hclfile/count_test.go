package hclfile

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pieces are all that HCL's lexer tells apart.
var pieces = []string{
	" ", "\t", "\n", "\n", "\r", "\r\n", "a", "E", "e", "_", "-", "+", "1", ".", ",", "=", "!", "<", ">", "&", "|", ":", "~", "@", "\\",
	`"`, `"`, "$", "%", "${", "%{", "{", "}", "}", "[", "]", "(", ")", "#", "/", "*", "/*", "*/", "<<E\n", "<<-E\r\n", "<<", "E\n", "\nE\n",
	"é", "…", "\u00a0", "\ufeff", "\xff", "\xc0", "\xc0\x80", "\x00", "?", "~}", "for", "%{if ", "%{endif}",
}

// compareWithTheLexer checks that a count is never too low, and is too high only by the signs of templates.
// Unless the counter is stuck, it must also find the same nesting, blocks and comments, even in an invalid text.
func compareWithTheLexer(t *testing.T, text string) {
	for _, k := range []kind{config, template} {
		var comments, lexedComments []string
		c := k.newCounter([]byte(text))
		c.onComment = func(comment []byte) { comments = append(comments, string(comment)) }
		c.run(math.MaxInt)
		tokens, diags := k.lex([]byte(text), "", hcl.InitialPos)
		if c.stuck {
			require.GreaterOrEqual(t, c.tokens+len(c.rest())+1, len(tokens), "%q in mode %d", text, k.mode)
			// The lexer lets some characters pass that are no UTF-8.
			require.True(t, diags.HasErrors() || !utf8.ValidString(text) || givesUp(k, text), "%q in mode %d", text, k.mode)
			continue
		}
		require.GreaterOrEqual(t, c.tokens, len(tokens), "%q in mode %d", text, k.mode)

		lexed := k.newTally()
		for _, token := range tokens {
			lexed.read(token.Type, token.Bytes)
			if token.Type == hclsyntax.TokenComment {
				lexedComments = append(lexedComments, string(token.Bytes))
			}
		}
		if givesUp(k, text) {
			require.GreaterOrEqual(t, c.nesting.innermost().depth(), lexed.nesting.innermost().depth(), "%q", text)
			continue
		}
		require.LessOrEqual(t, c.tokens, len(tokens)+strings.Count(text, "$")+strings.Count(text, "%"), "%q in mode %d", text, k.mode)
		lexed.tokens = c.tokens
		require.Equal(t, lexed, c.tally, "%q in mode %d", text, k.mode)
		require.Equal(t, lexedComments, comments, "%q in mode %d", text, k.mode)
	}
}

// givesUp reports whether the lexer may stop early, as it does at a CR in a bare template.
func givesUp(k kind, text string) bool {
	return k.mode == inBareTemplate && strings.Contains(strings.ReplaceAll(text, "\r\n", ""), "\r")
}

func TestTheCounterAgreesWithTheLexer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text strings.Builder
		text.WriteString([]string{"", `"`, "<<E\n"}[random.IntN(3)])
		for range random.IntN(16) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		compareWithTheLexer(t, text.String())
		// The tokens at the end show whether both are in the same mode by then.
		compareWithTheLexer(t, text.String()+",,,,,,,,,,,,,,,,,,,,,,,,")
	}
}

func FuzzCounter(f *testing.F) {
	f.Add("a \"b\" {\n  c = <<-E\n  ${d[1.5e+3]} $${e}\n  E\n  f = \"\\\"%{if g~}h%{endif}\" # i\n  /* j */\n}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) < maxNesting/2 {
			compareWithTheLexer(t, text)
		}
	})
}

const manyTokens = 64 << 10

func TestATextPastALimitIsNotLexed(t *testing.T) {
	small := config
	small.maxTokens = manyTokens
	small.lex = func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics) { panic("it was lexed") }
	for start, dense := range map[string]string{"a = [": "1,", "": "\n", `a = "`: "$a", "a = <<E\n": "a\n", "a = ": "[", "/* ": "/* "} {
		_, err := small.check([]byte(start + strings.Repeat(dense, manyTokens)))
		assert.ErrorIs(t, err, ErrLimit, start)
	}
	_, err := small.check([]byte("\n" + strings.Repeat("\xff", manyTokens)))
	assert.ErrorContains(t, err, "line 2: there is an invalid character")
	assert.ErrorIs(t, CheckJSON([]byte(strings.Repeat("0,", maxTokens))), ErrLimit)
}

func TestPunctuationInTextIsNoToken(t *testing.T) {
	small := config
	small.maxTokens = 100
	dense := strings.Repeat("1,", manyTokens)
	count, err := small.check([]byte("/* " + dense + " */ # " + dense + "\na = \"" + dense + "\"\nb = <<E\n" + dense + "\nE\n"))
	require.NoError(t, err)
	assert.Equal(t, 15, count)
}

func TestCommentsAreBlanked(t *testing.T) {
	text := []byte("\ufeffa = \"# b\" # c\n/* d */ e = <<E\n// f\nE\n// g")
	BlankComments(text)
	assert.Equal(t, "\ufeffa = \"# b\" \n\n\n\n\n\n\n\n\n\n\n e = <<E\n// f\nE\n\n\n\n\n", string(text))
}

func TestAnOutlineHasOnlyTheModuleBlocks(t *testing.T) {
	const first, last = "module \"a\" {\n  source = \"./a\"\n  b = \"}\"\n} # note\n", `module b { source = "./b" }`
	const others = "resource module c {}\nmodules {}\n# module d {}\nlocals {\n  module = <<E\n}\nmodule e {}\nE\n}\n"
	outline, err := new(Modules).Outline([]byte(first+others+last), "a.tf")
	require.NoError(t, err)
	assert.Equal(t, first+last, string(outline))

	outline, err = new(Modules).Outline([]byte(`{"locals": {"module": 1}, "module": {"a": {"source": "./a"}}}`), "a.tf.json")
	require.NoError(t, err)
	assert.JSONEq(t, `{"module": {"a": {"source": "./a"}}}`, string(outline))
}
