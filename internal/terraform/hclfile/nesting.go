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

// nesting bounds the depth of the tree that some tokens will be parsed into.
type nesting struct {
	// open are the groups that are, outermost first.
	open []group
	// opener is the token that began the innermost group, while nothing but space has followed it.
	opener hclsyntax.TokenType
}

func (n *nesting) innermost() *group { return &n.open[len(n.open)-1] }

// isTooDeep must be asked after each token.
func (n *nesting) isTooDeep() bool {
	return (len(n.open)-1)*levelCost+n.innermost().depth() > maxDepth
}

func (n *nesting) read(token hclsyntax.TokenType, text []byte) {
	if n.opener != hclsyntax.TokenNil && token != hclsyntax.TokenNewline && token != hclsyntax.TokenComment {
		n.readFirstWord(text)
	}
	g := n.innermost()
	switch token {
	case g.closer: // which no token has for the outermost group
		n.close()
	case hclsyntax.TokenEOF:
		for len(n.open) > 1 {
			n.close()
		}
	case hclsyntax.TokenComma:
		g.endItem()
	case hclsyntax.TokenNewline, hclsyntax.TokenComment:
		if g.hasLines && bytes.HasSuffix(text, []byte("\n")) {
			g.endItem()
		}
	case hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
		hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
		hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq, hclsyntax.TokenAnd, hclsyntax.TokenOr,
		hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenDot:
		g.operators++
	case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc,
		hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
		n.open = append(n.open, group{closer: closerOf[token]})
		n.opener = token
	}
}

// readFirstWord learns what kind of braces, or of directive, the innermost group is.
func (n *nesting) readFirstWord(word []byte) {
	switch n.opener {
	case hclsyntax.TokenOBrace:
		n.innermost().hasLines = string(word) != "for"
	case hclsyntax.TokenTemplateControl:
		text := &n.open[len(n.open)-2]
		switch string(word) {
		case "if", "for":
			text.directives++
		case "endif", "endfor":
			text.directives = max(text.directives-1, 0)
		}
	}
	n.opener = hclsyntax.TokenNil
}

func (n *nesting) close() {
	closed := *n.innermost()
	n.open = n.open[:len(n.open)-1]
	g := n.innermost()
	if closed.closer == hclsyntax.TokenCBrack && g.inner > 0 {
		g.operators++ // it may be an index, one of a chain
	}
	g.inner = max(g.inner, closed.depth()+(1+g.directives)*levelCost)
}
