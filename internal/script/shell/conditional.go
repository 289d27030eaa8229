package shell

import (
	"mvdan.cc/sh/v3/syntax"
)

// This file corrects [[ ... ]].

// shortCircuit turns the && and || of a test into the shell's own, since the
// interpreter evaluates both sides, in the wrong order.
func shortCircuit(stmt *syntax.Stmt) {
	if clause, ok := stmt.Cmd.(*syntax.TestClause); ok && combines(clause.X) {
		stmt.Cmd = &syntax.Block{Stmts: []*syntax.Stmt{asStatement(clause.X)}}
	}
}

func combines(expr syntax.TestExpr) bool {
	switch expr := expr.(type) {
	case *syntax.ParenTest:
		return combines(expr.X)
	case *syntax.UnaryTest:
		return expr.Op == syntax.TsNot && combines(expr.X)
	case *syntax.BinaryTest:
		return expr.Op == syntax.AndTest || expr.Op == syntax.OrTest
	}
	return false
}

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
		if combines(node) {
			list := terms(node.X)
			list[0].negated = !list[0].negated
			return list
		}
	case *syntax.BinaryTest:
		if combines(node) {
			right := terms(node.Y)
			right[0].afterOr = node.Op == syntax.OrTest
			return append(terms(node.X), right...)
		}
	}
	return []term{{test: expr}}
}

func asStatement(expr syntax.TestExpr) *syntax.Stmt {
	braces := func(stmt *syntax.Stmt) *syntax.Stmt {
		return &syntax.Stmt{Cmd: &syntax.Block{Stmts: []*syntax.Stmt{stmt}}}
	}
	join := func(left *syntax.Stmt, op syntax.BinCmdOperator, right *syntax.Stmt) *syntax.Stmt {
		if left == nil {
			return right
		}
		return &syntax.Stmt{Cmd: &syntax.BinaryCmd{Op: op, X: left, Y: braces(right)}}
	}
	var either, both *syntax.Stmt
	for _, t := range terms(expr) {
		stmt := &syntax.Stmt{Negated: t.negated, Cmd: &syntax.TestClause{X: t.test}}
		if parens, ok := t.test.(*syntax.ParenTest); ok {
			stmt.Cmd = &syntax.TestClause{X: parens.X}
		}
		if t.afterOr {
			either, both = join(either, syntax.OrStmt, both), nil
		}
		both = join(both, syntax.AndStmt, braces(stmt))
	}
	return join(either, syntax.OrStmt, both)
}

// compareAsArithmetic makes [[ a -lt b+1 ]] evaluate its operands.
func compareAsArithmetic(test *syntax.BinaryTest) {
	if !isIntegerComparison(test.Op.String()) {
		return
	}
	for _, operand := range []*syntax.TestExpr{&test.X, &test.Y} {
		if w, ok := (*operand).(*syntax.Word); ok {
			*operand = &syntax.Word{Parts: []syntax.WordPart{&syntax.ArithmExp{X: w}}}
		}
	}
}

// checkPatterns has a computed regular expression examined before it is used.
func checkPatterns(test *syntax.BinaryTest) {
	if w, ok := test.Y.(*syntax.Word); ok && test.Op == syntax.TsReMatch {
		for i, part := range w.Parts {
			if _, computed := part.(*syntax.ParamExp); computed {
				w.Parts[i] = through("pattern", part)
			}
		}
	}
}

// testHostPath lets [[ -f /tmp/x ]] see the file that >/tmp/x wrote on Windows.
func testHostPath(test *syntax.UnaryTest) {
	if w, ok := test.X.(*syntax.Word); ok && windows && isFileTest(test.Op.String()) {
		test.X = &syntax.Word{Parts: []syntax.WordPart{through("path", w.Parts...)}}
	}
}
