package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// gap names what a node is sure to stop the interpreter at, or returns "". Much else
// shows only as the script runs.
func gap(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.Redirect:
		if node.Op == syntax.RdrInOut || node.N != nil && strings.HasPrefix(node.N.Value, "{") {
			return "this use of the redirection " + node.Op.String()
		}
	case *syntax.ParamExp:
		if node.Param != nil && slices.Contains(unknownVariables, node.Param.Value) {
			return "$" + node.Param.Value
		}
	case *syntax.CallExpr:
		if len(node.Args) > 0 && slices.Contains(unknownBuiltins, node.Args[0].Lit()) {
			return node.Args[0].Lit()
		}
	case *syntax.CoprocClause:
		return "coproc"
	}
	return ""
}
