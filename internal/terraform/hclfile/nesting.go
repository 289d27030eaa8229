package hclfile

import (
	"bytes"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Depth is counted in operators. Each makes the syntax tree one node deeper, as in
// a+b+c, !!a and a[0][0], but takes far less stack than a level of brackets.
const (
	levelCost = 10
	maxDepth  = maxNesting * levelCost
)

var closerOf = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace: hclsyntax.TokenCBrace, hclsyntax.TokenOBrack: hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen: hclsyntax.TokenCParen, hclsyntax.TokenOQuote: hclsyntax.TokenCQuote,
	hclsyntax.TokenOHeredoc:       hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp: hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// group is a pair of brackets, braces or quotes that is open. It holds items, which
// commas or line ends separate.
type group struct {
	closer   hclsyntax.TokenType
	hasLines bool // a line end separates items
	// directives counts the %{if} and %{for} that are open in a text.
	directives int
	// The depth of the current item is at most its operators plus its deepest group.
	operators, inner int
	// earlier is the depth of the deepest item before it.
	earlier int
}

func (g *group) depth() int { return max(g.earlier, g.operators+g.inner) }

func (g *group) endItem() { g.earlier, g.operators, g.inner = g.depth(), 0, 0 }

// nesting is the groups that are open, outermost first.
type nesting []group

// checkNesting bounds the depth of the tree that the tokens will be parsed into.
func checkNesting(tokens hclsyntax.Tokens, outermost group) error {
	open := nesting{outermost}
	for i, token := range tokens {
		open.read(token, tokens[i+1:])
		if (len(open)-1)*levelCost+open.innermost().depth() > maxDepth {
			return tooDeep(token.Range.Start.Line)
		}
	}
	return nil
}

func (n nesting) innermost() *group { return &n[len(n)-1] }

func (n *nesting) read(token hclsyntax.Token, rest hclsyntax.Tokens) {
	g := n.innermost()
	switch token.Type {
	case g.closer: // which no token has for the outermost group
		n.close()
	case hclsyntax.TokenEOF:
		for len(*n) > 1 {
			n.close()
		}
	case hclsyntax.TokenComma:
		g.endItem()
	case hclsyntax.TokenNewline, hclsyntax.TokenComment:
		if g.hasLines && bytes.HasSuffix(token.Bytes, []byte("\n")) {
			g.endItem()
		}
	case hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
		hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
		hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq, hclsyntax.TokenAnd, hclsyntax.TokenOr,
		hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenDot:
		g.operators++
	case hclsyntax.TokenOBrace:
		*n = append(*n, group{closer: closerOf[token.Type], hasLines: firstWord(rest) != "for"})
	case hclsyntax.TokenTemplateControl:
		switch firstWord(rest) {
		case "if", "for":
			g.directives++
		case "endif", "endfor":
			g.directives = max(g.directives-1, 0)
		}
		fallthrough
	case hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc, hclsyntax.TokenTemplateInterp:
		*n = append(*n, group{closer: closerOf[token.Type]})
	}
}

func (n *nesting) close() {
	closed := *n.innermost()
	*n = (*n)[:len(*n)-1]
	g := n.innermost()
	if closed.closer == hclsyntax.TokenCBrack && g.inner > 0 {
		g.operators++ // it may be an index, one of a chain
	}
	g.inner = max(g.inner, closed.depth()+(1+g.directives)*levelCost)
}

// firstWord returns the next token that is more than space.
func firstWord(tokens hclsyntax.Tokens) string {
	for _, token := range tokens {
		if token.Type != hclsyntax.TokenNewline && token.Type != hclsyntax.TokenComment {
			return string(token.Bytes)
		}
	}
	return ""
}
