package hclfile

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// kind is a kind of text in native syntax.
type kind struct {
	lex       func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)
	outermost group
	maxTokens int
	remedy    string // for too many tokens
}

const splitRemedy = "split it, or move its data into a file that the module reads"

var (
	config     = kind{hclsyntax.LexConfig, group{hasLines: true}, maxTokens, splitRemedy}
	values     = kind{hclsyntax.LexConfig, group{hasLines: true}, maxValueTokens, "write it as JSON"}
	expression = kind{hclsyntax.LexExpression, group{}, maxValueTokens, "write it in a JSON file"}
	template   = kind{hclsyntax.LexTemplate, group{}, maxTokens, splitRemedy}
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

// tokens lexes a large text in growing prefixes, since the lexer cannot be told to
// stop. Each is short enough to stay near the limit, however dense its new part is.
func (k kind) tokens(data []byte) (hclsyntax.Tokens, error) {
	for end, count := 0, 0; ; {
		end += spanOf(data[end:], max(k.maxTokens-count, k.maxTokens/8))
		tokens, _ := k.lex(data[:end], "", hcl.InitialPos) // the parser reports the same errors
		if count = len(tokens); count > k.maxTokens {
			return nil, tooManyTokens(k.maxTokens, k.remedy)
		}
		if end == len(data) {
			return tokens, nil
		}
	}
}

// spanOf returns how much of data holds at most about so many tokens.
func spanOf(data []byte, tokens int) int {
	inWord := func(b byte) bool { return isLetter(b) || isDigit(b) }
	for i, b := range data {
		if i == 0 || !inWord(b) || !inWord(data[i-1]) {
			if tokens--; tokens < 0 {
				return i
			}
		}
	}
	return len(data)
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
