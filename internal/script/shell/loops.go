package shell

import (
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"
)

// correctJumps makes "break" and "continue" skip what follows them inside an
// "if", a "case" or braces. The interpreter looks for a jump only between the
// statements of a loop, so such a list becomes a loop that runs once.
func correctJumps(node syntax.Node) {
	switch node.(type) {
	case *syntax.Block, *syntax.CaseItem, *syntax.IfClause:
	default:
		return
	}
	for _, list := range listsOf(node) {
		if len(*list) < 2 || len(jumpsOutOf((*list)[:len(*list)-1])) == 0 {
			continue
		}
		for jump, levels := range jumpsOutOf(*list) {
			jump.Args = []*syntax.Word{jump.Args[0], literal(strconv.Itoa(levels + 1))}
		}
		once := &syntax.WordIter{Name: &syntax.Lit{Value: private + "once"}, InPos: syntax.NewPos(0, 1, 1), Items: []*syntax.Word{literal("1")}}
		*list = []*syntax.Stmt{{Cmd: &syntax.ForClause{Loop: once, Do: *list}}}
	}
}

// jumpsOutOf returns the jumps that leave stmts, each with its number of levels.
func jumpsOutOf(stmts []*syntax.Stmt) map[*syntax.CallExpr]int {
	jumps := map[*syntax.CallExpr]int{}
	var search func(stmts []*syntax.Stmt, loops int)
	search = func(stmts []*syntax.Stmt, loops int) {
		syntax.Walk(&syntax.Block{Stmts: stmts}, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.ForClause:
				search(node.Do, loops+1)
			case *syntax.WhileClause:
				search(slices.Concat(node.Cond, node.Do), loops+1)
			case *syntax.CallExpr:
				if levels := jumpLevels(node); levels > loops {
					jumps[node] = levels
				}
			case *syntax.FuncDecl, *syntax.Subshell, *syntax.Word:
			default:
				return true
			}
			return false
		})
	}
	search(stmts, 0)
	return jumps
}

// jumpLevels is zero for any other command, and negative if it is computed.
func jumpLevels(call *syntax.CallExpr) int {
	if len(call.Args) == 0 || call.Args[0].Lit() != "break" && call.Args[0].Lit() != "continue" {
		return 0
	}
	if len(call.Args) == 1 {
		return 1
	}
	levels, err := strconv.Atoi(call.Args[1].Lit())
	if err != nil {
		return -1
	}
	return levels
}

// keepLoopStatus gives a while loop the status of its last round, which the
// interpreter drops, and keeps a failure from ending a for ((...)) loop.
func (r *rewriter) keepLoopStatus(stmt *syntax.Stmt) {
	switch loop := stmt.Cmd.(type) {
	case *syntax.WhileClause:
	case *syntax.ForClause:
		if _, counts := loop.Loop.(*syntax.CStyleLoop); !counts {
			return
		}
	default:
		return
	}
	if !r.first(stmt.Cmd) {
		return
	}
	name := r.variable("loop")
	reset := func() *syntax.Stmt { return harmless(command(private+"assign", name+"=0").Cmd) }
	body := listsOf(stmt.Cmd)[0]
	*body = slices.Concat([]*syntax.Stmt{reset()}, *body, snippet(name+"=$?"))
	stmt.Cmd = &syntax.Block{Stmts: []*syntax.Stmt{reset(), {Cmd: stmt.Cmd}, harmless(snippet(private + "status $" + name)[0].Cmd)}}
}
