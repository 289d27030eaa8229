package shell

import (
	"encoding/hex"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// spellingMark starts the suffix that tells apart names which differ only in case.
const spellingMark = "__spelled_"

// names keeps $path apart from $PATH on Windows, where the interpreter ignores
// case. The first spelling of a name stays, and any other gets a suffix.
type names struct {
	mu    sync.Mutex
	taken map[string][]string // the spellings that stay, by upper-case name
}

func newNames(env []string) *names {
	n := &names{taken: map[string][]string{}}
	for _, name := range strings.Fields("PATH HOME IFS PWD OLDPWD UID EUID GID PPID OPTIND OPTARG REPLY BASH OSTYPE HOSTNAME") {
		n.taken[name] = []string{name}
	}
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		upper := strings.ToUpper(name)
		if n.taken[upper] = append(n.taken[upper], name); name != strings.ToLower(name) {
			n.taken[upper] = append(n.taken[upper], upper) // scripts say $SYSTEMROOT for SystemRoot
		}
	}
	return n
}

func (n *names) of(name string) string {
	if !windows || !syntax.ValidName(name) || strings.Contains(name, spellingMark) {
		return name
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	upper := strings.ToUpper(name)
	if n.taken[upper] == nil {
		n.taken[upper] = []string{name}
	}
	if slices.Contains(n.taken[upper], name) {
		return name
	}
	return name + spellingMark + hex.EncodeToString([]byte(name))
}

// inArguments renames the variables that a built-in command is given by name.
func (n *names) inArguments(args []string) []string {
	args = slices.Clone(args)
	for i := 1; i < len(args); i++ {
		previous := args[i-1]
		if isValue := strings.HasPrefix(previous, "-") && strings.ContainsAny(previous[len(previous)-1:], "pdf"); !isValue {
			args[i] = n.of(args[i])
		}
	}
	return args
}

func (n *names) separate(file *syntax.File) {
	rename := func(name *syntax.Lit) {
		if name != nil {
			name.Value = n.of(name.Value)
		}
	}
	inArithmetic := func(operands ...syntax.ArithmExpr) {
		for _, operand := range operands {
			if w, ok := operand.(*syntax.Word); ok && len(w.Parts) == 1 {
				name, _ := w.Parts[0].(*syntax.Lit)
				rename(name)
			}
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Assign:
			rename(node.Name)
		case *syntax.ParamExp:
			rename(node.Param)
		case *syntax.WordIter:
			rename(node.Name)
		case *syntax.ArithmExp:
			inArithmetic(node.X)
		case *syntax.ArithmCmd:
			inArithmetic(node.X)
		case *syntax.ParenArithm:
			inArithmetic(node.X)
		case *syntax.UnaryArithm:
			inArithmetic(node.X)
		case *syntax.BinaryArithm:
			inArithmetic(node.X, node.Y)
		}
		return true
	})
}
