package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// gap names what a statement itself, apart from those nested in it, uses that
// the interpreter lacks. It returns "" if there is nothing.
func gap(stmt *syntax.Stmt) (what string) {
	what = operandGap(stmt.Cmd)
	syntax.Walk(stmt, func(node syntax.Node) bool {
		if inner, ok := node.(*syntax.Stmt); what != "" || ok && inner != stmt {
			return false
		}
		switch node := node.(type) {
		case *syntax.Redirect:
			what = redirectGap(node)
		case *syntax.ParamExp:
			what = parameterGap(node)
		case *syntax.DeclClause:
			what = declarationGap(node)
		case *syntax.CoprocClause:
			what = "coproc"
		case *syntax.CallExpr:
			if what = patternGap(node.Args); jumpLevels(node) < 0 {
				what = "a computed number of loops to leave"
			}
		case *syntax.UnaryTest:
			if w, ok := node.X.(*syntax.Word); ok && node.Op == syntax.TsVarSet {
				if name, _ := ending(w); strings.HasSuffix(name, "]") {
					what = "-v on an element of an array"
				}
			}
		case *syntax.WordIter:
			what = patternGap(node.Items)
		}
		return true
	})
	return what
}

func redirectGap(r *syntax.Redirect) string {
	reads := slices.Contains([]syntax.RedirOperator{syntax.RdrIn, syntax.DplIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc}, r.Op)
	switch target := r.Word.Lit(); {
	case r.N != nil && (reads && r.N.Value != "0" || !reads && r.N.Value != "1" && r.N.Value != "2"):
		return "the file descriptor " + r.N.Value
	case r.Op == syntax.RdrInOut:
		return "the redirection <>"
	case r.Op == syntax.DplIn && target != "-", r.Op == syntax.DplOut && target != "1" && target != "2" && target != "-":
		return "the redirection " + r.Op.String() + target
	}
	return ""
}

func parameterGap(p *syntax.ParamExp) string {
	switch {
	case p.Param == nil:
		return "this form of ${...}"
	case slices.Contains(strings.Fields("_ PIPESTATUS FUNCNAME BASH_LINENO BASH_COMMAND BASH_SUBSHELL BASHPID BASHOPTS "+
		"SHELLOPTS SECONDS EPOCHSECONDS EPOCHREALTIME HOSTTYPE MACHTYPE GROUPS"), p.Param.Value):
		return "$" + p.Param.Value
	case p.Exp != nil && p.Exp.Op == syntax.OtherParamOps && p.Exp.Word != nil:
		return "${" + p.Param.Value + "@" + p.Exp.Word.Lit() + "}"
	}
	return ""
}

func declarationGap(d *syntax.DeclClause) string {
	for _, arg := range d.Args {
		if arg.Name != nil || arg.Value == nil {
			continue
		}
		if flag := arg.Value.Lit(); strings.HasPrefix(flag, "+") || strings.HasPrefix(flag, "-") && strings.Trim(flag, "-xraAngp") != "" {
			return d.Variant.Value + " " + flag
		}
	}
	return ""
}

// patternGap finds a pattern that Windows would match against the wrong place.
func patternGap(words []*syntax.Word) string {
	for _, w := range words {
		if text := w.Lit(); windows && strings.HasPrefix(text, "/") && strings.ContainsAny(text, "*?") {
			return "the pattern " + text + " on Windows"
		}
	}
	return ""
}
