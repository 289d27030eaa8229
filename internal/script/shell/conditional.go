package shell

import (
	"cmp"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// term is one test of a chain, with the operator before it.
type term struct {
	afterOr bool
	negated bool
	test    syntax.TestExpr
}

// terms lists a chain in the order of its text. The parser gives "!", "&&" and
// "||" no precedence, so its tree is no guide.
func terms(expr syntax.TestExpr) []term {
	switch node := expr.(type) {
	case *syntax.UnaryTest:
		if node.Op == syntax.TsNot {
			list := terms(node.X)
			list[0].negated = !list[0].negated
			return list
		}
	case *syntax.BinaryTest:
		if node.Op == syntax.AndTest || node.Op == syntax.OrTest {
			right := terms(node.Y)
			right[0].afterOr = node.Op == syntax.OrTest
			return append(terms(node.X), right...)
		}
	}
	return []term{{test: expr}}
}

// conditional is [[ ... ]].
func (s *shell) conditional(expr syntax.TestExpr) bool {
	holds := true
	for _, t := range terms(expr) {
		if t.afterOr && holds {
			return true
		}
		if t.afterOr || holds {
			holds = s.oneTest(t.test) != t.negated
		}
	}
	return holds
}

func (s *shell) operand(expr syntax.TestExpr) *syntax.Word {
	w, ok := expr.(*syntax.Word)
	if !ok {
		s.refuse("this form of [[ ... ]]")
	}
	return w
}

func (s *shell) oneTest(expr syntax.TestExpr) bool {
	switch expr := expr.(type) {
	case *syntax.ParenTest:
		return s.conditional(expr.X)
	case *syntax.UnaryTest:
		return s.unaryTest(expr.Op.String(), s.text(s.operand(expr.X)))
	case *syntax.BinaryTest:
		return s.binaryTest(s.text(s.operand(expr.X)), expr.Op.String(), s.operand(expr.Y))
	}
	return s.text(s.operand(expr)) != ""
}

func (s *shell) binaryTest(left, op string, right *syntax.Word) bool {
	switch {
	case op == "=" || op == "==" || op == "!=":
		return s.matches(s.pattern(right), left, true) == (op != "!=")
	case op == "=~":
		return s.matchRegexp(left, asRegexp(s.word(right, mode{})))
	case op == "<" || op == ">":
		return isOrdered(op, s.collate(left, s.text(right)))
	case isIntegerComparison(op):
		text := s.text(right)
		return isOrdered(op, cmp.Compare(s.evaluate(left), s.evaluate(text)))
	}
	return s.compareFiles(left, op, s.text(right))
}

// openBracket matches a regular expression that ends inside [...].
var openBracket = regexp.MustCompile(`(?s)^(?:\\.|[^\\[]|\[\^?\]?(?:\[:\w+:\]|[^]])*\])*\[\^?\]?(?:\[:\w+:\]|[^]])*$`)

// asRegexp makes quoted text stand for itself, which it already does inside brackets.
func asRegexp(pieces []piece) (expr string) {
	for _, p := range pieces {
		if p.kind == quoted && !openBracket.MatchString(expr) {
			p.text = regexp.QuoteMeta(p.text)
		}
		expr += p.text
	}
	return expr
}

func (s *shell) matchRegexp(text, expr string) bool {
	s.checkClasses(expr, text)
	set := s.charsetOf(text + expr)
	re, err := tools.CompileExtended("=~", set.decode(expr), s.options["nocasematch"])
	if err != nil {
		s.stop(err)
	}
	if strings.IndexAny(expr, "*+?{") == 0 {
		s.refuse("the regular expression %s", expr)
	}
	groups := re.FindStringSubmatch(set.decode(text))
	for i, group := range groups {
		groups[i] = set.encode(group)
	}
	s.scopes[0].variables["BASH_REMATCH"] = arrayOf(groups...)
	return groups != nil
}
