package shell

import (
	"mvdan.cc/sh/v3/syntax"
)

// correctErrexit removes the places where "set -e" would end a script that
// bash lets go on.
func (s *shell) correctErrexit(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.Stmt:
		if node.Negated && node.Cmd != nil {
			// All that runs under "!" is exempt, as on the left of "&&".
			exempt := &syntax.BinaryCmd{Op: syntax.AndStmt, X: &syntax.Stmt{Cmd: node.Cmd}, Y: command(":")}
			node.Cmd = &syntax.Block{Stmts: []*syntax.Stmt{{Cmd: exempt}}}
		}
	case *syntax.CmdSubst:
		if s.Bash && len(node.Stmts) > 0 && node.Stmts[0].Cmd != nil { // $(<file) must stay as it is
			node.Stmts = append([]*syntax.Stmt{command(private+"lenient", "substitution")}, node.Stmts...)
		}
		settleStatuses(node.Stmts)
	case *syntax.BinaryCmd:
		if node.Op == syntax.AndStmt || node.Op == syntax.OrStmt {
			exemptSubshells(node.X)
		}
	case *syntax.IfClause:
		exemptSubshells(node.Cond...)
		settleStatuses(node.Then)
	case *syntax.WhileClause:
		exemptSubshells(node.Cond...)
		node.Do = withSettledEnd(node.Do)
		settleStatuses(node.Do)
	case *syntax.File:
		settleStatuses(node.Stmts)
	case *syntax.Block:
		settleStatuses(node.Stmts)
	case *syntax.Subshell:
		settleStatuses(node.Stmts)
	case *syntax.ForClause:
		settleStatuses(node.Do)
	case *syntax.CaseItem:
		settleStatuses(node.Stmts)
	}
}

// exemptSubshells makes a subshell in a condition forget "set -e".
func exemptSubshells(conditions ...*syntax.Stmt) {
	for _, stmt := range conditions {
		switch cmd := stmt.Cmd.(type) {
		case *syntax.Subshell:
			cmd.Stmts = append([]*syntax.Stmt{command(private + "lenient")}, cmd.Stmts...)
		case *syntax.BinaryCmd:
			exemptSubshells(cmd.Y)
			if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
				exemptSubshells(cmd.X)
			}
		}
	}
}

// settleStatuses handles "if ...; then test && act; fi", whose status of one
// the interpreter takes for a failure of the "if". Where nothing reads that
// status, it becomes zero.
func settleStatuses(stmts []*syntax.Stmt) {
	for i := 1; i < len(stmts); i++ {
		if !readsStatus(stmts[i]) && !stmts[i-1].Negated {
			settle(stmts[i-1].Cmd)
		}
	}
}

func settle(cmd syntax.Command) {
	switch cmd := cmd.(type) {
	case *syntax.Block:
		cmd.Stmts = withSettledEnd(cmd.Stmts)
	case *syntax.ForClause:
		cmd.Do = withSettledEnd(cmd.Do)
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			cmd.Then = withSettledEnd(cmd.Then)
		}
	case *syntax.CaseClause:
		for _, item := range cmd.Items {
			item.Stmts = withSettledEnd(item.Stmts)
		}
	}
}

func withSettledEnd(stmts []*syntax.Stmt) []*syntax.Stmt {
	if len(stmts) == 0 {
		return stmts
	}
	last := stmts[len(stmts)-1]
	if _, simple := last.Cmd.(*syntax.CallExpr); simple && !last.Negated {
		return stmts
	}
	return append(stmts, command(":"))
}

func readsStatus(stmt *syntax.Stmt) (reads bool) {
	syntax.Walk(stmt, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ParamExp:
			reads = reads || node.Param != nil && node.Param.Value == "?"
		case *syntax.CallExpr:
			reads = reads || len(node.Args) == 1 && (node.Args[0].Lit() == "exit" || node.Args[0].Lit() == "return")
		}
		return !reads
	})
	return reads
}
