package hclfile

import (
	"bytes"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/token"
)

// ParseLegacy reads HCL 1 or its JSON form, the language of the CLI configuration.
// Its syntax errors are that parser's own.
func ParseLegacy(data []byte) (*ast.File, error) {
	s := scanner.New(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")))
	s.Error = func(token.Pos, string) {} // the parser reports them
	// Each of a block's labels is one more level, once it is decoded.
	var depths []int
	depth, labels := 0, 0
	for next := s.Scan(); next.Type != token.EOF; next = s.Scan() {
		switch next.Type {
		case token.COMMENT:
		case token.IDENT, token.STRING:
			labels++
		case token.LBRACE, token.LBRACK:
			depths, depth, labels = append(depths, depth), depth+max(labels, 1), 0
		case token.RBRACE, token.RBRACK:
			if last := len(depths) - 1; last >= 0 {
				depths, depth, labels = depths[:last], depths[last], 0
			}
		default:
			labels = 0
		}
		if depth > maxNesting {
			return nil, tooDeep(next.Pos.Line)
		}
	}
	return hcl1.ParseBytes(data)
}
