package api_test

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

const commandLine = "./cmd/tfsafe"

func TestTheCommandLine(t *testing.T) {
	main := load(t, packages.NeedSyntax|packages.NeedTypesInfo, commandLine)[0]
	compare(t, "commandline.txt", slices.Concat(flags(t), exitCodes(main), documentKeys(t, main)))
}

var (
	commandInHelp = regexp.MustCompile(`(?m)^  ([a-z-]+) {2,}[A-Z]`)
	flagInHelp    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)
)

// flags lists each command, and each of its flags with whether it takes a value.
func flags(t *testing.T) (lines []string) {
	program := filepath.Join(t.TempDir(), "tfsafe.exe")
	run := func(name string, args ...string) string {
		output, err := exec.Command(name, args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	run("go", "build", "-C", "..", "-o", program, commandLine)
	for pending := [][]string{nil}; len(pending) > 0; pending = pending[1:] {
		help, name := run(program, append(pending[0], "--help")...), "tfsafe "+strings.Join(pending[0], " ")
		_, commands, _ := strings.Cut(help, "\nAvailable Commands:")
		for _, command := range commandInHelp.FindAllStringSubmatch(commands, -1) {
			pending = append(pending, slices.Concat(pending[0], command[1:]))
		}
		if len(pending[0]) == 0 {
			continue
		}
		lines = append(lines, name)
		_, list, _ := strings.Cut(help, "\nFlags:")
		for _, flag := range flagInHelp.FindAllStringSubmatch(list, -1) {
			value := ""
			if flag[3] != "" {
				value = " VALUE"
			}
			if lines = append(lines, name+" "+flag[2]+value); flag[1] != "" {
				lines = append(lines, name+" "+flag[1]+value)
			}
		}
	}
	return lines
}

func exitCodes(main *packages.Package) (lines []string) {
	for _, name := range main.Types.Scope().Names() {
		meaning, isCode := strings.CutPrefix(name, "exit")
		if code, ok := main.Types.Scope().Lookup(name).(*types.Const); ok && isCode {
			lines = append(lines, fmt.Sprintf("exit code %s: %s", code.Val(), meaning))
		}
	}
	return lines
}

// documentKeys reads from the source what is put into the document that --json
// prints, since most of it appears only with a real Terraform.
func documentKeys(t *testing.T, main *packages.Package) (lines []string) {
	add := func(key, value ast.Expr) {
		name := main.TypesInfo.Types[key].Value
		require.NotNil(t, name, "%s: make the key a constant, so that it can be listed", main.Fset.Position(key.Pos()))
		lines = append(lines, pathsIn("json ."+constant.StringVal(name), main.TypesInfo.TypeOf(value))...)
	}
	isDocument := func(expr ast.Expr) bool {
		field, ok := expr.(*ast.SelectorExpr)
		return ok && field.Sel.Name == "document"
	}
	for _, file := range main.Syntax {
		for node := range ast.Preorder(file) {
			assignment, ok := node.(*ast.AssignStmt)
			if !ok {
				continue
			}
			for i, target := range assignment.Lhs {
				if index, ok := target.(*ast.IndexExpr); ok && isDocument(index.X) {
					add(index.Index, assignment.Rhs[i])
				} else if isDocument(target) {
					for _, element := range assignment.Rhs[i].(*ast.CompositeLit).Elts {
						add(element.(*ast.KeyValueExpr).Key, element.(*ast.KeyValueExpr).Value)
					}
				}
			}
		}
	}
	return lines
}
