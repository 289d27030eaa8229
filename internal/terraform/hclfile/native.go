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

// countFrom is the length from which a text is counted before it is lexed. It is below every limit on tokens.
const countFrom = 64 << 10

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
	tokens, err := k.tokens(data)
	if err == nil {
		err = checkNesting(tokens, k.outermost)
	}
	if err == nil {
		err = checkBlocks(tokens)
	}
	return len(tokens), err
}

// tokens lexes a text that cannot have too many.
func (k kind) tokens(data []byte) (hclsyntax.Tokens, error) {
	if len(data) >= countFrom {
		if _, err := k.count(data); err != nil {
			return nil, err
		}
	}
	tokens, _ := k.lex(data, "", hcl.InitialPos) // the parser reports the same errors
	return tokens, nil
}

// count refuses a text that is not safe to lex.
func (k kind) count(data []byte) (*counter, error) {
	c := newCounter(data, k.mode)
	c.run(k.maxTokens)
	switch {
	case c.tokens > k.maxTokens:
		return c, tooManyTokens(k.maxTokens, k.remedy)
	case c.depth() > maxNesting:
		return c, tooDeep(lineAt(c.data, c.at))
	case c.tokens+len(c.rest()) > k.maxTokens: // since each byte that is left may be a token
		return c, fmt.Errorf("line %d: there is an invalid character, or a quoted string that goes past the end of the line", lineAt(c.data, c.at))
	default:
		return c, nil
	}
}

// checkBlocks is for text with syntax errors. To recover from one the parser can
// skip a closing brace, and so nest blocks that only follow each other.
func checkBlocks(tokens hclsyntax.Tokens) error {
	blocks := 0
	var previous hclsyntax.TokenType
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenOBrace && (previous == hclsyntax.TokenIdent || previous == hclsyntax.TokenCQuote) {
			blocks++
		}
		if token.Type != hclsyntax.TokenComment {
			previous = token.Type
		}
	}
	if blocks > maxBlocks {
		return limitError("it has more than %d blocks: split it into several files", maxBlocks)
	}
	return nil
}
