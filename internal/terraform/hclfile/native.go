package hclfile

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// kind is a kind of text in native syntax.
type kind struct {
	lex       func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)
	mode      mode
	outermost group
	maxTokens int
	remedy    string // for too many tokens
}

const splitRemedy = "split it, or move its data into a file that the module reads"

var (
	config     = kind{hclsyntax.LexConfig, inCode, group{hasLines: true}, maxTokens, splitRemedy}
	values     = kind{hclsyntax.LexConfig, inCode, group{hasLines: true}, maxValueTokens, "write it as JSON"}
	expression = kind{hclsyntax.LexExpression, inCode, group{}, maxValueTokens, "write it in a JSON file"}
	template   = kind{hclsyntax.LexTemplate, inBareTemplate, group{}, maxTokens, splitRemedy}
)

func measureNative(data []byte) (tokens int, err error) { return config.check(data) }

// check returns the number of tokens in a text that is safe to parse.
func (k kind) check(data []byte) (int, error) {
	c, err := k.count(data)
	if err != nil || !c.stuck {
		return c.tokens, err
	}
	// Nearly all such texts are invalid. The parser says why, but goes on past the fault.
	tokens, _ := k.lex(data, "", hcl.InitialPos)
	t := k.newTally()
	for _, token := range tokens {
		t.read(token.Type, token.Bytes)
		if t.nesting.isTooDeep() {
			return 0, tooDeep(token.Range.Start.Line)
		}
	}
	return t.tokens, t.checkBlocks()
}

// count applies the limits as far as the counter gets, and refuses a rest that is not safe to lex.
func (k kind) count(data []byte) (*counter, error) {
	c := k.newCounter(data)
	c.run(k.maxTokens)
	switch {
	case c.tokens > k.maxTokens:
		return c, tooManyTokens(k.maxTokens, k.remedy)
	case c.nesting.isTooDeep():
		return c, tooDeep(lineAt(c.data, c.at-1))
	case c.stuck && c.tokens+len(c.rest()) >= k.maxTokens: // Each byte that is left may be a token, and one marks the end.
		return c, fmt.Errorf("line %d: there is an invalid character, or a quoted string that goes past the end of the line", lineAt(c.data, c.at))
	default:
		return c, c.checkBlocks()
	}
}

// tally is what the limits need to know of the tokens that have been read.
type tally struct {
	tokens, blocks int
	nesting        nesting
	// afterLabel is set if a brace would begin a block.
	afterLabel bool
}

func (k kind) newTally() tally { return tally{nesting: nesting{open: []group{k.outermost}}} }

func (t *tally) read(token hclsyntax.TokenType, text []byte) {
	t.tokens++
	t.nesting.read(token, text)
	if token == hclsyntax.TokenOBrace && t.afterLabel {
		t.blocks++
	}
	if token != hclsyntax.TokenComment {
		t.afterLabel = token == hclsyntax.TokenIdent || token == hclsyntax.TokenCQuote
	}
}

// checkBlocks is for text with syntax errors. To recover from one the parser can
// skip a closing brace, and so nest blocks that only follow each other.
func (t *tally) checkBlocks() error {
	if t.blocks > maxBlocks {
		return limitError("it has more than %d blocks: split it into several files", maxBlocks)
	}
	return nil
}
