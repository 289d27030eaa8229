package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file removes the places where "set -e" would end a script that bash lets
// go on.

// exempt is set for the commands of a condition, where "set -e" does not apply.
// The interpreter knows that, but forgets it in a subshell.
const exempt = private + "exempt"

// harmless makes a statement whose status is kept, and is no failure to "set -e".
func harmless(cmd syntax.Command) *syntax.Stmt {
	return &syntax.Stmt{Cmd: &syntax.BinaryCmd{Op: syntax.AndStmt, X: &syntax.Stmt{Cmd: cmd}, Y: command(":")}}
}

func (s *shell) correctErrexit(node syntax.Node) {
	enter := func(stmts []*syntax.Stmt, args ...string) []*syntax.Stmt {
		hook := command(append([]string{private + "subshell"}, args...)...)
		return append([]*syntax.Stmt{harmless(hook.Cmd)}, stmts...)
	}
	switch node := node.(type) {
	case *syntax.Stmt:
		if node.Negated && node.Cmd != nil { // "!" is a condition too, and must not negate an exit
			negation := &syntax.IfClause{Cond: []*syntax.Stmt{{Cmd: node.Cmd}}, Then: []*syntax.Stmt{command(private+"status", "1")}}
			node.Cmd, node.Negated = harmless(negation).Cmd, false
		}
	case *syntax.CmdSubst:
		if len(node.Stmts) == 1 && node.Stmts[0].Cmd == nil && len(node.Stmts[0].Redirs) == 1 && node.Stmts[0].Redirs[0].Op == syntax.RdrIn {
			node.Stmts[0].Cmd = command(private+"tool", "cat").Cmd // $(<file) would not fail
		}
		if len(node.Stmts) > 0 {
			node.Stmts = enter(node.Stmts, "substitution")
		}
	case *syntax.Subshell:
		node.Stmts = enter(node.Stmts)
	case *syntax.BinaryCmd:
		if isPipeline(node) {
			for _, element := range []**syntax.Stmt{&node.X, &node.Y} {
				if !isPipeline((*element).Cmd) {
					*element = &syntax.Stmt{Cmd: &syntax.Block{Stmts: enter([]*syntax.Stmt{*element})}}
				}
			}
		}
	}
	for _, list := range listsOf(node) {
		settleStatuses(*list)
	}
}

func isPipeline(cmd syntax.Command) bool {
	binary, ok := cmd.(*syntax.BinaryCmd)
	return ok && (binary.Op == syntax.Pipe || binary.Op == syntax.PipeAll)
}

// listsOf returns the bodies that a node holds directly.
func listsOf(node syntax.Node) []*[]*syntax.Stmt {
	switch node := node.(type) {
	case *syntax.File:
		return []*[]*syntax.Stmt{&node.Stmts}
	case *syntax.Block:
		return []*[]*syntax.Stmt{&node.Stmts}
	case *syntax.Subshell:
		return []*[]*syntax.Stmt{&node.Stmts}
	case *syntax.CmdSubst:
		return []*[]*syntax.Stmt{&node.Stmts}
	case *syntax.CaseItem:
		return []*[]*syntax.Stmt{&node.Stmts}
	case *syntax.IfClause:
		return []*[]*syntax.Stmt{&node.Cond, &node.Then}
	case *syntax.WhileClause:
		return []*[]*syntax.Stmt{&node.Do}
	case *syntax.ForClause:
		return []*[]*syntax.Stmt{&node.Do}
	}
	return nil
}

// markConditions sets exempt for every command that stands in a condition.
func markConditions(file *syntax.File) {
	isMark := func(a *syntax.Assign) bool { return a.Name != nil && a.Name.Value == exempt }
	mark := func(conditions ...*syntax.Stmt) {
		syntax.Walk(&syntax.Block{Stmts: conditions}, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && !slices.ContainsFunc(call.Assigns, isMark) {
				call.Assigns = append(call.Assigns, &syntax.Assign{Name: &syntax.Lit{Value: exempt}, Value: word("1")})
			}
			_, defines := node.(*syntax.FuncDecl)
			return !defines
		})
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.IfClause:
			mark(node.Cond...)
		case *syntax.WhileClause:
			mark(node.Cond...)
		case *syntax.BinaryCmd:
			if !isPipeline(node) && !isPrivate(node.X.Cmd) {
				mark(node.X)
			}
		}
		return true
	})
}

func isPrivate(cmd syntax.Command) bool {
	call, ok := cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return false
	}
	name, _ := ending(call.Args[0])
	return strings.HasPrefix(name, private)
}

// settleStatuses handles "if ...; then test && act; fi", whose status of one
// the interpreter takes for a failure of the "if". Where nothing reads that
// status, it becomes zero.
func settleStatuses(stmts []*syntax.Stmt) {
	for i := 1; i < len(stmts); i++ {
		if !readsStatus(stmts[i]) {
			settle(stmts[i-1].Cmd)
		}
	}
}

func settle(cmd syntax.Command) {
	switch cmd := cmd.(type) {
	case *syntax.Block, *syntax.ForClause, *syntax.WhileClause:
		settleEnd(listsOf(cmd)[0])
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			settleEnd(&cmd.Then)
		}
	case *syntax.CaseClause:
		for _, item := range cmd.Items {
			settleEnd(&item.Stmts)
		}
	case *syntax.BinaryCmd:
		if !isPipeline(cmd) {
			settle(cmd.Y.Cmd)
		}
	}
}

func settleEnd(list *[]*syntax.Stmt) {
	if len(*list) == 0 {
		return
	}
	last := (*list)[len(*list)-1]
	if _, simple := last.Cmd.(*syntax.CallExpr); !simple || last.Negated {
		*list = append(*list, command(":"))
	}
}

// readsStatus looks only at what runs first, since that sets the status anew.
func readsStatus(stmt *syntax.Stmt) (reads bool) {
	syntax.Walk(stmt, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			return false
		case *syntax.IfClause:
			reads = reads || len(node.Cond) > 0 && readsStatus(node.Cond[0])
			return false
		case *syntax.ParamExp:
			reads = reads || node.Param != nil && node.Param.Value == "?"
		case *syntax.CallExpr:
			reads = reads || len(node.Args) == 1 && (node.Args[0].Lit() == "exit" || node.Args[0].Lit() == "return")
		}
		return !reads
	})
	return reads
}
