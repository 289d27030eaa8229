package scan

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// simpleBuiltins are commands of a shell's own that start no program.
var simpleBuiltins = []string{":", "[", "break", "cd", "continue", "exit", "kill", "pwd", "read", "set", "test", "umask", "unset", "wait"}

// isSimple reports whether a command is a shell's text that calls only what is known to start no further
// program, such as echo and rm. A part that is unknown is taken for data, unless it stands for a command.
func isSimple(args []string) bool {
	if len(args) != 3 || args[1] != "-c" || !slices.Contains([]string{"sh", "bash"}, path.Base(args[0])) {
		return false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(args[2], unknown, "$UNKNOWN")), "")
	if err != nil {
		return false
	}
	for node := range syntax.Preorder(file) {
		if call, isCall := node.(*syntax.CallExpr); isCall && !startsNothing(call.Args) {
			return false
		}
	}
	return true
}

func startsNothing(words []*syntax.Word) bool {
	if len(words) == 0 {
		return true
	}
	switch name := words[0].Lit(); name {
	case "exec":
		return startsNothing(words[1:])
	case "env", "xargs":
		return false
	default:
		return tools.Has(name) || slices.Contains(simpleBuiltins, name)
	}
}
