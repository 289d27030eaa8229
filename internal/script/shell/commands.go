package shell

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

func (s *shell) list(stmts []*syntax.Stmt) {
	for _, stmt := range stmts {
		s.statement(stmt)
	}
}

func (s *shell) statement(stmt *syntax.Stmt) {
	s.haltIfEnded()
	switch {
	case s.options["noexec"]:
	case stmt.Background:
		s.background(stmt)
	case stmt.Negated:
		plain := *stmt
		plain.Negated = false
		if s.options["errexit"] || s.traps["ERR"] != "" {
			defer assignFor(&s.inCondition, true)()
		}
		s.statement(&plain)
		s.status = statusOf(s.status != 0)
	default:
		s.moveTo(stmt)
		if s.redirected(stmt) {
			s.afterFailure()
		}
	}
}

func (s *shell) moveTo(stmt *syntax.Stmt) {
	s.line = s.firstLine + int(stmt.Pos().Line())
	s.spansLines = s.unsure || stmt.Pos().Line() != stmt.End().Line()
}

// element runs a statement that is all that a subshell does. The failure of a simple
// command is then for the parent to act on.
func (s *shell) element(stmt *syntax.Stmt) {
	if _, simple := stmt.Cmd.(*syntax.CallExpr); simple && !stmt.Negated {
		s.moveTo(stmt)
		s.redirected(stmt)
		return
	}
	s.statement(stmt)
}

// redirected runs a statement with its redirections. It reports whether the status is
// the statement's own, as opposed to that of a command inside it.
func (s *shell) redirected(stmt *syntax.Stmt) (own bool) {
	defer s.removeTemporary(len(s.temporary))
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		s.finish(s.simple(call, stmt.Redirs))
		return true
	}
	if clause, ok := stmt.Cmd.(*syntax.DeclClause); ok {
		s.finish(s.declaration(clause, stmt.Redirs))
		return true
	}
	before := table{}
	defer s.restore(before)
	if !s.redirect(stmt.Redirs, before) {
		s.finish(1)
		return true
	}
	return s.compound(stmt.Cmd)
}

func (s *shell) finish(status int) {
	s.haltIfEnded()
	s.status = status
	s.pipeStatus = []int{status}
}

// afterFailure applies the ERR trap and "set -e".
func (s *shell) afterFailure() {
	if s.status == 0 || s.inCondition {
		return
	}
	if action := s.traps["ERR"]; action != "" && s.trapStatus == nil {
		s.runTrap(action, s.here())
	}
	if s.options["errexit"] {
		s.undone = s.ownNames()
		panic(exiting{s.status})
	}
}

func (s *shell) compound(cmd syntax.Command) (own bool) {
	own = true
	switch cmd := cmd.(type) {
	case nil:
		s.finish(0)
	case *syntax.Subshell:
		sub := s.subshell()
		s.finish(sub.live(func() { sub.list(cmd.Stmts) }))
	case *syntax.TestClause:
		s.finish(statusOf(s.conditional(cmd.X)))
	case *syntax.ArithmCmd:
		s.finish(statusOf(s.arithmetic(cmd.X) != 0))
	case *syntax.LetClause:
		var last int64
		for _, expr := range cmd.Exprs {
			last = s.evaluate(s.spell(expr))
		}
		s.finish(statusOf(last != 0))
	case *syntax.BinaryCmd:
		if isPipeline(cmd) {
			s.pipeline(cmd)
			break
		}
		own = false
		if s.holds(cmd.X) == (cmd.Op == syntax.AndStmt) {
			s.statement(cmd.Y)
		}
	default:
		own = false
		s.control(cmd)
	}
	return own
}

func (s *shell) control(cmd syntax.Command) {
	switch cmd := cmd.(type) {
	case *syntax.Block:
		s.list(cmd.Stmts)
	case *syntax.IfClause:
		s.ifClause(cmd)
	case *syntax.CaseClause:
		s.caseClause(cmd)
	case *syntax.WhileClause:
		s.loop(cmd.Do, func() bool { return s.holds(cmd.Cond...) != cmd.Until })
	case *syntax.ForClause:
		s.forClause(cmd)
	case *syntax.FuncDecl:
		s.define(cmd)
	case *syntax.TimeClause:
		s.timed(cmd)
	default:
		s.refuse("%s", cmp.Or(gap(cmd), "this kind of command"))
	}
}

func (s *shell) holds(condition ...*syntax.Stmt) bool {
	defer assignFor(&s.inCondition, true)()
	s.list(condition)
	return s.status == 0
}

func (s *shell) ifClause(clause *syntax.IfClause) {
	for ; clause != nil; clause = clause.Else {
		if len(clause.Cond) == 0 || s.holds(clause.Cond...) {
			s.list(clause.Then)
			return
		}
	}
	s.status = 0
}

func (s *shell) caseClause(clause *syntax.CaseClause) {
	subject := s.text(clause.Word)
	matches := func(w *syntax.Word) bool { return s.matches(s.pattern(w), subject, s.options["extglob"]) }
	status := 0
	fallsThrough := false
	for _, item := range clause.Items {
		if !fallsThrough && !slices.ContainsFunc(item.Patterns, matches) {
			continue
		}
		status = 0
		if len(item.Stmts) > 0 {
			s.list(item.Stmts)
			status = s.status
		}
		if item.Op == syntax.Break {
			break
		}
		fallsThrough = item.Op == syntax.Fallthrough
	}
	s.status = status
}

func (s *shell) forClause(clause *syntax.ForClause) {
	if clause.Select {
		s.refuse("select")
	}
	switch loop := clause.Loop.(type) {
	case *syntax.WordIter:
		items := s.params
		if loop.InPos.IsValid() {
			items = s.fields(loop.Items...)
		}
		if v := s.declared(loop.Name.Value); v != nil && v.is('n') {
			s.refuse("a loop over a reference")
		}
		s.loop(clause.Do, func() bool {
			if len(items) == 0 {
				return false
			}
			s.setText(loop.Name.Value, items[0])
			items = items[1:]
			return true
		})
	case *syntax.CStyleLoop:
		step := loop.Init
		s.loop(clause.Do, func() bool {
			s.arithmetic(step)
			step = loop.Post
			return loop.Cond == nil || s.arithmetic(loop.Cond) != 0
		})
	}
}

// loop runs body for as long as next says so.
func (s *shell) loop(body []*syntax.Stmt, next func() bool) {
	defer assignFor(&s.loops, s.loops+1)()
	status := 0
	round := func() (again bool) {
		defer catch(func(jump jumping) {
			if jump.levels > 1 {
				panic(jumping{jump.levels - 1, jump.resume})
			}
			status = 0
			s.status = 0
			again = jump.resume
		})
		if !next() {
			return false
		}
		s.list(body)
		status = s.status
		return true
	}
	for round() {
		s.haltIfEnded()
	}
	s.status = status
}

// catch is deferred to end one kind of unwinding.
func catch[T any](handle func(T)) {
	switch reason := recover().(type) {
	case nil:
	case T:
		handle(reason)
	default:
		panic(reason)
	}
}

// timed knows only the time on the clock.
func (s *shell) timed(clause *syntax.TimeClause) {
	if clause.PosixFormat || clause.Stmt == nil || s.value("TIMEFORMAT") != "" || s.isCaptured(2) {
		s.refuse("this use of time")
	}
	start := time.Now()
	s.statement(clause.Stmt)
	taken := time.Since(start)
	fmt.Fprintf(s.writer(2), "\nreal\t%dm%.3fs\n", taken/time.Minute, (taken % time.Minute).Seconds())
}
