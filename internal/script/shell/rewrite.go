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
	if setsIFS(file) {
		s.splitsFields.Store(true)
	}
	r := rewriter{shell: s, name: name, sourceVariable: sourceVariable, seen: map[syntax.Node]bool{}}
	syntax.Walk(file, r.visit)
	markConditions(file)
	if windows {
		s.names.separate(file)
	}
	return file, nil
}

// rewriter changes one syntax tree, from the top down. What it adds below a
// node is visited too.
type rewriter struct {
	*shell
	name           string
	sourceVariable string // stands for BASH_SOURCE
	seen           map[syntax.Node]bool
}

func (r *rewriter) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Stmt:
		r.rewriteStatement(node)
	case *syntax.FuncDecl:
		if node.Name != nil {
			r.functions.Store(node.Name.Value, true)
		}
	case *syntax.ParamExp:
		switch node.Param.Value {
		case "$":
			node.Param.Value, node.Short = private+"pid", false
		case "BASH_SOURCE":
			node.Param.Value = r.sourceVariable
		}
	case *syntax.DblQuoted:
		keepApostrophes(node)
	case *syntax.BinaryTest:
		compareAsArithmetic(node)
		checkPatterns(node)
	case *syntax.UnaryTest:
		testHostPath(node)
	}
	r.correctErrexit(node)
	correctJumps(node)
	return true
}

// first reports whether this is the first time that it is asked about node.
func (r *rewriter) first(node syntax.Node) bool {
	defer func() { r.seen[node] = true }()
	return !r.seen[node]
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

func (r *rewriter) rewriteStatement(stmt *syntax.Stmt) {
	if timed, ok := stmt.Cmd.(*syntax.TimeClause); ok && timed.Stmt != nil {
		stmt.Cmd = &syntax.Block{Stmts: []*syntax.Stmt{timed.Stmt}} // the times would land on stdout
	}
	stmt.Redirs = slices.DeleteFunc(stmt.Redirs, func(r *syntax.Redirect) bool {
		return r.N == nil && (r.Op == syntax.RdrIn && r.Word.Lit() == "/dev/stdin" || r.Op == syntax.DplIn && r.Word.Lit() == "0")
	})
	for _, redirect := range stmt.Redirs {
		if redirect.Op == syntax.RdrClob {
			redirect.Op = syntax.RdrOut
		}
		if stmt.Background && redirect.Op != syntax.RdrIn {
			r.detached.Store(true)
		}
	}
	if what := gap(stmt); what != "" {
		// Only reaching it stops the script, which may have a branch for each system.
		stop := command(private+"stop", fmt.Sprintf("%s, line %d", r.name, stmt.Pos().Line()), what)
		stmt.Cmd, stmt.Redirs, stmt.Background = stop.Cmd, nil, false
	}
	shortCircuit(stmt)
	r.keepOperandQuotes(stmt)
	if r.splitsFields.Load() {
		r.keepEmptyFields(stmt)
	}
	r.keepLoopStatus(stmt)
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && len(call.Args) == 3 && call.Args[0].Lit() == "getopts" {
		call.Args = append(call.Args, quoted(&syntax.ParamExp{Param: &syntax.Lit{Value: "@"}})) // a handler cannot see them
	}
}
