package shell

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func parse(text, name string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(withValidComments(text)), name)
}

// prepare parses text and rewrites it, so that the interpreter does as bash
// would or stops.
func (s *shell) prepare(text, name string) (*syntax.File, error) {
	return s.prepareFrom(text, name, private+"source0")
}

func (s *shell) prepareFrom(text, name, sourceVariable string) (*syntax.File, error) {
	file, err := parse(text, "")
	if err != nil {
		return nil, fmt.Errorf("cannot parse the script: %w", err)
	}
	file.Name = name
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			s.rewriteStatement(node, name)
		case *syntax.FuncDecl:
			if node.Name != nil {
				s.functions.Store(node.Name.Value, true)
			}
		case *syntax.ParamExp:
			switch node.Param.Value {
			case "$":
				node.Param.Value, node.Short = private+"pid", false
			case "BASH_SOURCE":
				node.Param.Value = sourceVariable
			}
		case *syntax.BinaryTest:
			compareAsArithmetic(node)
		case *syntax.UnaryTest:
			testHostPath(node)
		}
		s.correctErrexit(node)
		return true
	})
	if windows {
		s.names.separate(file)
	}
	return file, nil
}

// prepareText is prepare for text that the interpreter will parse itself.
func (s *shell) prepareText(text, name, sourceVariable string) (string, error) {
	file, err := s.prepareFrom(text, name, sourceVariable)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = syntax.NewPrinter().Print(&out, file)
	return out.String(), err
}

func (s *shell) rewriteStatement(stmt *syntax.Stmt, name string) {
	if timed, ok := stmt.Cmd.(*syntax.TimeClause); ok && timed.Stmt != nil {
		stmt.Cmd = &syntax.Block{Stmts: []*syntax.Stmt{timed.Stmt}} // the times would land on stdout
	}
	stmt.Redirs = slices.DeleteFunc(stmt.Redirs, func(r *syntax.Redirect) bool {
		return r.N == nil && (r.Op == syntax.RdrIn && r.Word.Lit() == "/dev/stdin" || r.Op == syntax.DplIn && r.Word.Lit() == "0")
	})
	for _, r := range stmt.Redirs {
		if r.Op == syntax.RdrClob {
			r.Op = syntax.RdrOut
		}
		if stmt.Background && r.Op != syntax.RdrIn {
			s.detached.Store(true)
		}
	}
	if what := gap(stmt); what != "" {
		// Only reaching it stops the script, which may have a branch for each system.
		stop := command(private+"stop", fmt.Sprintf("%s, line %d", name, stmt.Pos().Line()), what)
		stmt.Cmd, stmt.Redirs, stmt.Background = stop.Cmd, nil, false
	}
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

func isIntegerComparison(op string) bool {
	return slices.Contains([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, op)
}

func isFileTest(op string) bool {
	return len(op) == 2 && op[0] == '-' && strings.Contains("defhLrswx", op[1:])
}

// testHostPath lets [[ -f /tmp/x ]] see the file that >/tmp/x wrote on Windows.
func testHostPath(test *syntax.UnaryTest) {
	if w, ok := test.X.(*syntax.Word); ok && windows && isFileTest(test.Op.String()) {
		mapped := &syntax.CallExpr{
			Assigns: []*syntax.Assign{{Name: &syntax.Lit{Value: private + "path"}, Value: w}},
			Args:    []*syntax.Word{word(private + "path")},
		}
		test.X = &syntax.Word{Parts: []syntax.WordPart{&syntax.CmdSubst{Stmts: []*syntax.Stmt{{Cmd: mapped}}}}}
	}
}
